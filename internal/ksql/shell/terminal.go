package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

const (
	firstPrompt = "sql> "
	nextPrompt  = "  -> "
	help        = `A statement ends with a semicolon, and may take several lines. Some to start with:

  SHOW TOPICS;                          SHOW STREAMS;        SHOW QUERIES;
  PRINT 'a-topic' FROM BEGINNING;       DESCRIBE a_stream EXTENDED;
  SET 'auto.offset.reset' = 'earliest';
  SELECT * FROM a_stream EMIT CHANGES;  RUN SCRIPT 'file.sql';

Ctrl-C ends a query or drops the input. Up and Down recall statements. exit or Ctrl-D leaves.`
)

// Interact reads statements from a terminal until the user leaves. historyPath may be empty.
// It takes the interrupt signal for itself.
func (s *Shell) Interact(ctx context.Context, in *os.File, historyPath string) error {
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	absorbed := make(chan os.Signal, 1) // between statements, Ctrl-C does nothing
	signal.Notify(absorbed, os.Interrupt)
	defer signal.Stop(absorbed)

	info, err := s.Client.Info(ctx)
	if err != nil {
		return printableError{err}
	}
	s.println(fmt.Sprintf("Connected to %s, service %s. Type help for help.", s.Client.URL(), info.Server.ServiceID))
	e := newEditor(in, s.Out, readHistory(historyPath))
	for {
		input, err := e.read(ctx, s.Width)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			s.println("")
			return nil
		} else if err != nil {
			return err
		}
		switch word(input) {
		case "exit", "quit":
			return nil
		case "help":
			s.println(help)
			continue
		}
		if err := e.history.remember(input); err != nil {
			fmt.Fprintln(s.Err, "Warning: the history is not saved:", err)
			e.history.path = ""
		}
		s.runUntilInterrupted(ctx, input)
	}
}

func (s *Shell) runUntilInterrupted(ctx context.Context, input string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if err := s.Run(ctx, "", input); err != nil {
		fmt.Fprintln(s.Err, "\rError:", err)
	}
}

// word returns the shell's own command that input is, or "".
func word(input string) string {
	switch w := strings.ToLower(strings.Trim(input, " ;\n")); w {
	case "exit", "quit", "help":
		return w
	default:
		return ""
	}
}

// editor reads input with the terminal in raw mode, and leaves it as it was in between.
type editor struct {
	in       *os.File
	keys     *keys
	terminal *term.Terminal
	history  *history
}

func newEditor(in *os.File, out io.Writer, h *history) *editor {
	e := &editor{in: in, keys: &keys{in: in}, history: h}
	e.terminal = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{e.keys, out}, firstPrompt)
	e.terminal.History = h
	return e
}

// read returns lines up to one that leaves no statement open.
func (e *editor) read(ctx context.Context, width func() int) (input string, err error) {
	before, err := term.MakeRaw(int(e.in.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(int(e.in.Fd()), before)) }()
	for {
		if e.terminal.SetPrompt(firstPrompt); input != "" {
			e.terminal.SetPrompt(nextPrompt)
		}
		if columns := width(); columns > 0 {
			_ = e.terminal.SetSize(columns, 1) // it fails only to write, which ReadLine reports
		}
		line, err := e.readLine(ctx)
		switch input += line + "\n"; {
		case err != nil:
			return "", err
		case e.keys.dropped || strings.TrimSpace(input) == "":
			input, e.keys.dropped = "", false
		case word(input) != "" || syntax.Complete(input):
			return input, nil
		}
	}
}

func (e *editor) readLine(ctx context.Context) (string, error) {
	var line string
	done := make(chan error, 1)
	go func() { // a read of the terminal cannot be cancelled, but the process ends with ctx
		var err error
		line, err = e.terminal.ReadLine()
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// keys mends two habits of the line editor: it takes Ctrl-C for the end of all input, and loses pasted tabs.
type keys struct {
	in io.Reader
	// dropped says that the line was ended by Ctrl-C.
	dropped bool
}

// Read gives one byte at a time, so that dropped is about the line in hand.
func (k *keys) Read(p []byte) (int, error) {
	const ctrlC = 3
	n, err := k.in.Read(p[:1])
	switch {
	case n == 0:
	case p[0] == ctrlC:
		p[0], k.dropped = '\r', true
	case p[0] == '\t':
		p[0] = ' '
	}
	return n, err
}
