package rig

import (
	"os"
	"os/exec"
	"path/filepath"
)

// Node returns a command that runs a script with the given npm packages at hand.
// Pin each one, as in "ksqldb-client@1.0.5".
func Node(t T, packages []string, script string, args ...string) *exec.Cmd {
	t.Helper()
	bin := filepath.Join(Conda(t, "nodejs=22"), "bin")
	modules := install(t, "npm", packages, func(dir string) {
		Must(t, os.MkdirAll(dir, 0o755))
		npm := exec.Command(filepath.Join(bin, "npm"), append([]string{"install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund"}, packages...)...)
		npm.Env = append(os.Environ(), "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
		Output(t, npm, nil)
	})
	cmd := exec.Command(filepath.Join(bin, "node"), append([]string{script}, args...)...)
	cmd.Env = append(os.Environ(), "NODE_PATH="+filepath.Join(modules, "node_modules"))
	return cmd
}
