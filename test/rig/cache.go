package rig

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Root returns the top folder of the source tree.
func Root(t T) string {
	t.Helper()
	dir, err := os.Getwd()
	Must(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, "go.mod")) {
			return dir
		}
	}
	t.Fatalf("the rig must run inside the source tree")
	return ""
}

// Conda installs conda-forge packages, such as "postgresql=18", into an
// environment of their own and returns its folder.
func Conda(t T, specs ...string) string {
	t.Helper()
	name, _, _ := strings.Cut(specs[0], "=")
	return install(t, name, specs, func(dir string) {
		if _, err := exec.LookPath("micromamba"); err != nil {
			t.Fatalf("micromamba is needed to install %s; put it on PATH", name)
		}
		args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
		Output(t, exec.Command("micromamba", append(args, specs...)...), nil)
	})
}

// Python returns the interpreter of a virtual environment that holds the given
// pip requirements. Pin each one, as in "confluent-kafka[avro]==2.12.0".
func Python(t T, requirements ...string) string {
	t.Helper()
	base := filepath.Join(Conda(t, "python=3.13"), "bin", "python")
	venv := install(t, "venv", append([]string{base}, requirements...), func(dir string) {
		Output(t, exec.Command(base, "-m", "venv", dir), nil)
		Output(t, exec.Command(filepath.Join(dir, "bin", "pip"), append([]string{"install", "--quiet"}, requirements...)...), nil)
	})
	return filepath.Join(venv, "bin", "python")
}

// install returns a cached folder that create has made from inputs. Only one
// process creates it, and an interrupted attempt is thrown away.
func install(t T, name string, inputs []string, create func(dir string)) string {
	t.Helper()
	dir := filepath.Join(cacheDir(t), name+"-"+digest(inputs...))
	defer lock(t, dir)()
	if done := filepath.Join(dir, ".installed"); !exists(done) {
		Must(t, os.RemoveAll(dir))
		create(dir)
		Must(t, os.WriteFile(done, nil, 0o644))
	}
	return dir
}

func lock(t T, path string) (unlock func()) {
	t.Helper()
	l := flock.New(path + ".lock")
	Must(t, l.Lock())
	return func() { _ = l.Unlock() }
}

func cacheDir(t T, sub ...string) string {
	t.Helper()
	dir := os.Getenv("MILLRACE_CACHE")
	switch {
	case dir != "":
	case os.Geteuid() == 0:
		// Root's home is closed to the user that PostgreSQL runs as.
		dir = "/var/cache/millrace"
	default:
		base, err := os.UserCacheDir()
		Must(t, err)
		dir = filepath.Join(base, "millrace")
	}
	dir = filepath.Join(dir, filepath.Join(sub...))
	Must(t, os.MkdirAll(dir, 0o755))
	return dir
}

func digest(inputs ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(inputs, "\x00")))
	return fmt.Sprintf("%x", sum[:6])
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func readFile(t T, path string) string {
	t.Helper()
	b, err := os.ReadFile(path)
	Must(t, err)
	return string(b)
}
