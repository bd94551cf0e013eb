package connectors

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/cli/output"
	"github.com/millrace-cdc/millrace/internal/cli/screen"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	watchEvery = 500 * time.Millisecond
	// maxReason keeps a list's rows short. The status has the whole reason.
	maxReason = 100
)

// statuses returns those of the named connectors, or of all.
func (c *client) statuses(ctx context.Context, names []string) ([]status, error) {
	all := []status{}
	for _, name := range names {
		s, err := c.status(ctx, name)
		if err != nil {
			return nil, c.suggest(ctx, name, err)
		}
		all = append(all, s)
	}
	if len(names) > 0 {
		return all, nil
	}
	var expanded map[string]struct{ Status status }
	err := c.call(ctx, http.MethodGet, "/connectors?expand=status", nil, &expanded)
	for _, name := range slices.Sorted(maps.Keys(expanded)) {
		all = append(all, expanded[name].Status)
	}
	return all, err
}

// summary words a connector's state and its tasks', as in "RUNNING, with tasks: 1 failed, 2 running".
func summary(s status) string {
	return cmp.Or(s.Connector.State, "UNASSIGNED") + ", with tasks: " + taskCounts(s)
}

func taskCounts(s status) string {
	counts := map[string]int{}
	for _, t := range s.Tasks {
		counts[strings.ToLower(t.State)]++
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[state], " ", state))
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func (s state) note() string {
	if s.Snapshot != nil && s.State != failed {
		return "copying " + s.Snapshot.Name + ": " + screen.Amount(*s.Snapshot)
	}
	return s.reason()
}

func (c *common) listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the connectors, one on a line", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		Example: "  millrace connectors list\n  millrace connectors list --json",
		RunE: c.run(func(cmd *cobra.Command, worker *client, _ []string) error {
			all, err := worker.statuses(cmd.Context(), nil)
			switch {
			case err != nil:
				return err
			case c.json:
				return output.JSON(cmd.OutOrStdout(), all)
			case len(all) == 0:
				cmd.PrintErrln("There are no connectors; millrace connectors apply FILE creates one.")
				return nil
			}
			rows := [][]string{{"NAME", "TYPE", "STATE", "TASKS", "NOTE"}}
			for _, s := range all {
				worst, _ := s.failure()
				for _, st := range s.states() {
					if worst.note() == "" {
						worst = st
					}
				}
				rows = append(rows, []string{s.Name, s.Type, s.Connector.State, taskCounts(s), shorten(worst.note())})
			}
			return output.Table(cmd.OutOrStdout(), rows)
		}),
	}
}

func shorten(text string) string {
	if runes := []rune(text); len(runes) > maxReason {
		return string(runes[:maxReason-1]) + "…"
	}
	return text
}

func (c *common) statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use: "status [NAME...]", Short: "Show each task's state, and the reason when it is unwell",
		Long:    "Show each task's state, its worker, and the reason when it is unwell. The exit code is 2 if something has failed.",
		Example: "  millrace connectors status orders\n  millrace connectors status --watch",
		RunE: c.run(func(cmd *cobra.Command, worker *client, names []string) error {
			if watch {
				return c.watch(cmd, worker, names)
			}
			all, err := worker.statuses(cmd.Context(), names)
			if err != nil {
				return err
			}
			if c.json {
				err = output.JSON(cmd.OutOrStdout(), all)
			} else {
				err = output.Table(cmd.OutOrStdout(), append([][]string{{"NAME", "TASK", "STATE", "WORKER", "NOTE"}}, statusRows(all)...))
			}
			if slices.ContainsFunc(all, func(s status) bool { _, has := s.failure(); return has }) {
				return cmp.Or[error](err, output.Unwell)
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "stay, and print each change; on a terminal, snapshots get progress bars")
	return c.named(cmd, 0, anyNumber)
}

func statusRows(all []status) (rows [][]string) {
	for _, s := range all {
		rows = append(rows, []string{s.Name, "-", s.Connector.State, s.Connector.Worker, s.Connector.note()})
		for _, t := range s.Tasks {
			rows = append(rows, []string{s.Name, strconv.Itoa(t.ID), t.State, t.Worker, t.note()})
		}
	}
	return rows
}

// watch prints a connector whenever its status changes, until it is interrupted. It outlasts a worker's restart.
func (c *common) watch(cmd *cobra.Command, worker *client, names []string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	bars := screen.New(out)
	if c.json {
		bars = nil
	} else if bars != nil {
		out = bars
		defer bars.Show(nil)
	}
	var shown map[string]string
	for trouble := ""; ; {
		all, err := worker.statuses(ctx, names)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && shown == nil:
			return err
		case err != nil && err.Error() != trouble:
			trouble = err.Error()
			cmd.PrintErrln(trouble + "; retrying")
		case err == nil:
			if trouble = ""; bars != nil {
				bars.Show(takeCopies(all))
			}
			shown = c.printChanges(out, all, shown)
		}
		_ = routine.Pause(ctx, watchEvery) // the loop checks ctx
	}
}

// takeCopies moves the snapshots' progress out of the statuses.
func takeCopies(all []status) map[string]plugin.Copy {
	copies := map[string]plugin.Copy{}
	for _, s := range all {
		for i, t := range s.Tasks {
			if t.Snapshot != nil && t.State == running {
				copies[fmt.Sprint(s.Name, "|", t.ID)] = *t.Snapshot
				s.Tasks[i].Snapshot, s.Tasks[i].Trace = nil, "copying "+t.Snapshot.Name
			}
		}
	}
	return copies
}

func (c *common) printChanges(out io.Writer, all []status, before map[string]string) map[string]string {
	now := map[string]string{}
	for _, s := range all {
		var text strings.Builder
		if c.json {
			_ = json.NewEncoder(&text).Encode(s) // it holds strings and numbers
		} else {
			_ = output.Table(&text, statusRows([]status{s})) // a builder takes any write
		}
		if now[s.Name] = text.String(); now[s.Name] != before[s.Name] {
			fmt.Fprint(out, now[s.Name])
		}
	}
	for name := range before {
		if now[name] == "" && !c.json {
			fmt.Fprintln(out, output.Plain(name)+"  deleted")
		}
	}
	return now
}
