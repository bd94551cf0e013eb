package connectors

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/cli/output"
	"github.com/millrace-cdc/millrace/internal/worker"
)

func (c *common) replayCommand() *cobra.Command {
	var o worker.ReplayOptions
	cmd := &cobra.Command{
		Use: "replay NAME", Short: "Feed a sink its dead letters again, once the cause is fixed",
		Long: `Feed a sink its dead letters again, once the cause is fixed.

The worker stops the sink, writes the letters through its converters and transforms, and gives it back
its state. Nothing is written to the sink's topics. A letter whose key has a later record is skipped.
One that fails again goes back to the dead-letter topic, and the exit code is then 2.`,
		Example: "  millrace connectors replay warehouse --dry-run\n  millrace connectors replay warehouse",
		RunE: c.run(func(cmd *cobra.Command, server *client, names []string) error {
			var r worker.Replayed
			path := pathOf(names[0], fmt.Sprintf("replay?dry_run=%t&superseded=%t&unverified=%t", o.DryRun, o.Superseded, o.Unverified))
			err := server.send(cmd.Context(), http.MethodPost, path, nil, &r)
			if err != nil {
				return server.suggest(cmd.Context(), names[0], err)
			}
			if c.json {
				err = output.JSON(cmd.OutOrStdout(), r)
			} else {
				err = output.Table(cmd.OutOrStdout(), replayRows(r, o.DryRun))
			}
			if r.Failed+r.Unverified+r.Unusable > 0 {
				return cmp.Or[error](err, output.Unwell)
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.DryRun, "dry-run", false, "only count the letters, while the sink runs on")
	flags.BoolVar(&o.Superseded, "superseded", false, "also write letters whose key has a later record: for a sink that only appends")
	flags.BoolVar(&o.Unverified, "unverified", false, "also write letters whose record has left its topic, though a later one may have too")
	return c.named(cmd, 1, 1)
}

func replayRows(r worker.Replayed, dryRun bool) [][]string {
	rows := [][]string{{"written", strconv.Itoa(r.Written)}}
	if dryRun {
		rows[0][0] = "to write"
	}
	add := func(what string, n int, meaning string) {
		if n > 0 {
			rows = append(rows, []string{what, strconv.Itoa(n), meaning})
		}
	}
	add("superseded", r.Superseded, "skipped: their keys have later records")
	add("failed", r.Failed, "back in the dead-letter topic; the first: "+r.Reason)
	add("unverified", r.Unverified, "kept: their records have left the topic, so newer ones may have too; --unverified writes them")
	add("unusable", r.Unusable, "skipped: they lack the context headers, or were cut to fit and their records have expired")
	return rows
}
