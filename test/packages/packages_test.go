//go:build integration

// Package packages_test installs Millrace in each way that the docs name.
package packages_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/millrace-cdc/millrace/internal/demo"
	"github.com/millrace-cdc/millrace/test/rig"
)

func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	return string(rig.Output(t, cmd, nil))
}

// publicDir returns an empty folder that any user may write.
func publicDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "millrace")
	rig.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	rig.Must(t, os.Chmod(dir, 0o777))
	return dir
}

func only(t *testing.T, pattern ...string) string {
	found, err := filepath.Glob(filepath.Join(pattern...))
	if err != nil || len(found) != 1 {
		t.Fatalf("%s matches %v, %v", pattern, found, err)
	}
	return found[0]
}

// start runs dev or demo in an empty folder, as a user who is not root, and returns a function that reads a topic's first record.
func start(t *testing.T, binary string, args ...string) (first func(topic string) string) {
	port := fmt.Sprint(rig.FreePort(t))
	cmd := exec.Command(binary, append(args, "--kafka-port", port, "--port", "0", "--registry-port", "0", "--sql-port", "0")...)
	cmd.Dir, cmd.Env = publicDir(t), []string{}
	if os.Geteuid() == 0 {
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	worker := rig.Start(t, "millrace", cmd)
	return func(topic string) string {
		worker.Eventually(t, "topic "+topic, succeeds(binary, "topics", "describe", "--bootstrap-server", "127.0.0.1:"+port, "--topic", topic))
		return run(t, "", nil, binary, "topics", "consume", "--bootstrap-server", "127.0.0.1:"+port, "--topic", topic, "--from-beginning", "--max-messages", "1")
	}
}

func succeeds(name string, args ...string) func() error {
	return func() error { return exec.Command(name, args...).Run() }
}

func checkDemo(t *testing.T, binary string) {
	if record := start(t, binary, "demo")(demo.OrdersTopic); !strings.Contains(record, `"id"`) {
		t.Errorf("the demo's first record is %s", record)
	}
}

func TestArchiveAndDeb(t *testing.T) {
	dist, unpacked := t.TempDir(), publicDir(t)
	run(t, rig.Root(t), nil, "packaging/dist.sh", dist, runtime.GOOS+"/"+runtime.GOARCH)
	run(t, dist, nil, "shasum", "--check", "SHA256SUMS")
	run(t, unpacked, nil, "tar", "-xzf", only(t, dist, "*.tar.gz"))
	checkDemo(t, only(t, unpacked, "millrace-*", "millrace"))
	only(t, unpacked, "millrace-*", "packaging", "monitoring", "alerts.yaml") // the docs link to it
	if runtime.GOOS == "linux" {
		run(t, "", nil, "dpkg-deb", "--extract", only(t, dist, "*.deb"), unpacked)
		checkDemo(t, filepath.Join(unpacked, "usr", "bin", "millrace"))
	}
}

func TestGoInstallFromAClone(t *testing.T) {
	clone, bin := t.TempDir(), publicDir(t)
	run(t, "", nil, "git", "clone", "--quiet", "--depth=1", "file://"+rig.Root(t), clone)
	// With -trimpath the build shares its cache with the others.
	run(t, clone, []string{"GOBIN=" + bin}, "go", "install", "-trimpath", "./cmd/millrace")
	checkDemo(t, filepath.Join(bin, "millrace"))
}

func TestCustomBuild(t *testing.T) {
	example, dir := filepath.Join(rig.Root(t), "examples", "custom-build"), publicDir(t)
	run(t, example, nil, "go", "build", "-buildvcs=false", "-o", dir)
	run(t, example, nil, "cp", "sensor.properties", dir)
	got := start(t, filepath.Join(dir, "greenhouse"), "dev", filepath.Join(dir, "sensor.properties"))("greenhouse")
	if want := `{"number":1,"degrees":69.8}`; strings.TrimSpace(got) != want {
		t.Errorf("the first reading is %s, want %s", got, want)
	}
}
