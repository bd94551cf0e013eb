package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/cli/screen"
	"github.com/millrace-cdc/millrace/internal/logging"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	logFormatFlag     = "log-format"
	logFormatVariable = "MILLRACE_LOG_FORMAT"
	drawEvery         = 250 * time.Millisecond
)

// screenKey is in the context of a command whose log goes to a terminal.
type screenKey struct{}

// withLog readies a command that runs a worker for [newLog].
func withLog(cmd *cobra.Command) *cobra.Command {
	format := cmd.Flags().String(logFormatFlag, cmp.Or(os.Getenv(logFormatVariable), "text"), "text, or json for an object on each line; also "+logFormatVariable)
	_ = cmd.RegisterFlagCompletionFunc(logFormatFlag, cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	cmd.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		switch *format = strings.ToLower(strings.TrimSpace(*format)); *format {
		case "json":
		case "text":
			if s := screen.New(cmd.ErrOrStderr()); s != nil {
				cmd.SetErr(s)
				cmd.SetContext(context.WithValue(cmd.Context(), screenKey{}, s))
			}
		default:
			return fmt.Errorf("--%s or %s is %q: use text or json", logFormatFlag, logFormatVariable, *format)
		}
		return nil
	}
	return cmd
}

func newLog(cmd *cobra.Command) (*slog.Logger, *logging.Levels) {
	if format, _ := cmd.Flags().GetString(logFormatFlag); format == "json" {
		return logging.NewJSON(cmd.ErrOrStderr())
	}
	return logging.New(cmd.ErrOrStderr())
}

// drawSnapshots keeps a bar for each of the worker's snapshots, if its log goes to a terminal.
func drawSnapshots(ctx context.Context, w *worker.Worker) (stop func()) {
	s, onTerminal := ctx.Value(screenKey{}).(*screen.Screen)
	if !onTerminal {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer s.Show(nil)
		for routine.Pause(ctx, drawEvery) == nil {
			copies := map[string]plugin.Copy{}
			for info := range w.All {
				for i, task := range info.Tasks {
					if task.Status.Copy != (plugin.Copy{}) {
						copies[fmt.Sprint(info.Name, "|", i)] = task.Status.Copy
					}
				}
			}
			s.Show(copies)
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
