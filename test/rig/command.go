package rig

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
)

// Result is how a command has ended.
type Result struct {
	Code           int
	Stdout, Stderr string

	t       T
	command string
}

// Run runs a command to its end, whatever its exit code.
func Run(t T, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		Must(t, err)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String(), t, strings.Join(cmd.Args[1:], " ")}
}

// Expect fails unless the command had that exit code and printed each text. Runs of white space count as one space.
func (r Result) Expect(code int, texts ...string) Result {
	r.t.Helper()
	printed := strings.Join(strings.Fields(r.Stdout+" "+r.Stderr), " ")
	for _, text := range append(texts, "") {
		if r.Code != code || !strings.Contains(printed, text) {
			r.t.Fatalf("%s: want exit code %d and %q, got %d and:\n%.8000s%.8000s", r.command, code, text, r.Code, r.Stdout, r.Stderr)
		}
	}
	return r
}

// Lacks fails if the command printed one of the texts.
func (r Result) Lacks(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Stdout+r.Stderr, text) {
			r.t.Fatalf("%s printed %q:\n%.8000s%.8000s", r.command, text, r.Stdout, r.Stderr)
		}
	}
	return r
}

// JSON reads the standard output into a value.
func (r Result) JSON(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), into); err != nil {
		r.t.Fatalf("%s: %v in:\n%.8000s", r.command, err, r.Stdout)
	}
}
