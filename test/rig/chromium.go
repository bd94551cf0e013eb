package rig

import (
	"os"
	"os/exec"
)

// Chromium returns the path of the browser: MILLRACE_CHROMIUM, or else the first on PATH.
// The rig cannot install it, since conda-forge has none.
func Chromium(t T) string {
	t.Helper()
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	if named := os.Getenv("MILLRACE_CHROMIUM"); named != "" {
		names = []string{named}
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatalf("found none of %q: install Chromium, or set MILLRACE_CHROMIUM to its path", names)
	return ""
}
