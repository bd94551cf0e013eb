//go:build integration

package bson

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
)

// withJars puts the jars of another pom at the front of a Java command's classpath.
func withJars(t *testing.T, cmd *exec.Cmd, pom string) *exec.Cmd {
	classpath := &cmd.Args[slices.Index(cmd.Args, "-cp")+1]
	*classpath = filepath.Join(rig.Jars(t, pom), "lib", "*") + string(filepath.ListSeparator) + *classpath
	return cmd
}
