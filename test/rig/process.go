package rig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Process is a program running in the background, with its output captured.
type Process struct {
	// Started is when it was launched.
	Started time.Time

	name    string
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start runs cmd in the background until t ends. Standard error, and standard
// output unless cmd sets it, go to the log, whose tail is shown if t fails.
func Start(t T, name string, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{name: name, cmd: cmd, logPath: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	Must(t, err)
	defer log.Close()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	dieWithParent(cmd.SysProcAttr)

	p.Started = time.Now()
	started := make(chan error)
	go func() {
		// The parent whose death kills the child is this thread, so keep it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		started <- cmd.Start()
		_ = cmd.Wait() // Wait reports the outcome, from ProcessState.
	}()
	Must(t, <-started)
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("%s", p.tail())
		}
	})
	return p
}

// Output runs cmd to its end with the given input and returns its standard
// output. It fails unless the exit code is 0.
func Output(t T, cmd *exec.Cmd, stdin []byte) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v\n%s\n%s", filepath.Base(cmd.Path), err, lastLines(stdout.String(), 20), lastLines(stderr.String(), 60))
	}
	return stdout.Bytes()
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Log returns the output so far.
func (p *Process) Log() string {
	b, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(b)
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends sig. It fails if the process has already exited.
func (p *Process) Signal(t T, sig os.Signal) {
	t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		t.Fatalf("%v\n%s", err, p.tail())
	}
}

// Wait returns the exit code once the process ends, or -1 if a signal ended it.
func (p *Process) Wait(t T) int {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		t.Fatalf("%s did not exit within %v\n%s", p.name, Patience, p.tail())
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop(t T) int {
	t.Helper()
	p.Signal(t, syscall.SIGTERM)
	return p.Wait(t)
}

// Kill sends SIGKILL and waits until the process is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have exited.
	<-p.exited
}

// Eventually is the package's [Eventually], but fails at once if the process exits.
func (p *Process) Eventually(t T, what string, try func() error) {
	t.Helper()
	Eventually(t, what, func() error {
		t.Helper()
		running := p.Running()
		err := try()
		if err != nil && !running {
			t.Fatalf("%s ended (%v) while waiting for %s: %v\n%s", p.name, p.cmd.ProcessState, what, err, p.tail())
		}
		return err
	})
}

// WaitForLog waits until the output contains text.
func (p *Process) WaitForLog(t T, text string) {
	t.Helper()
	p.Eventually(t, p.name+"'s log", func() error {
		if !strings.Contains(p.Log(), text) {
			return fmt.Errorf("no %q in it", text)
		}
		return nil
	})
}

func (p *Process) tail() string {
	return fmt.Sprintf("--- end of %s's log ---\n%s", p.name, lastLines(p.Log(), 40))
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	lines = lines[max(0, len(lines)-n):]
	for i, line := range lines {
		lines[i] = line[:min(len(line), 600)]
	}
	return strings.Join(lines, "\n")
}
