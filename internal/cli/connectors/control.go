package connectors

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

func (c *common) targetCommand(verb, target, short string) *cobra.Command {
	return c.named(&cobra.Command{
		Use: verb + " NAME...", Short: short, Example: "  millrace connectors " + verb + " orders invoices",
		RunE: c.run(func(cmd *cobra.Command, worker *client, names []string) error {
			return c.each(cmd, worker, names, func(ctx context.Context, name string) (outcome, error) {
				s, err := worker.moveTo(ctx, name, target)
				if st, has := s.failure(); has {
					return outcome{Result: resultFailed, Detail: st.reason()}, err
				}
				return outcome{Result: strings.ToLower(target)}, err
			})
		}),
	}, 1, anyNumber)
}

func (c *common) restartCommand() *cobra.Command {
	var onlyFailed bool
	var task uint16
	cmd := &cobra.Command{
		Use: "restart NAME...", Short: "Restart connectors and their tasks",
		Example: "  millrace connectors restart orders --failed\n  millrace connectors restart orders --task 2",
		RunE: c.run(func(cmd *cobra.Command, worker *client, names []string) error {
			return c.each(cmd, worker, names, func(ctx context.Context, name string) (outcome, error) {
				path := pathOf(name, fmt.Sprint("restart?includeTasks=true&onlyFailed=", onlyFailed))
				if cmd.Flags().Changed("task") {
					path = pathOf(name, "tasks", strconv.Itoa(int(task)), "restart")
				}
				return outcome{Result: "restarted"}, worker.call(ctx, http.MethodPost, path, nil, nil)
			})
		}),
	}
	cmd.Flags().BoolVar(&onlyFailed, "failed", false, "restart only what has failed")
	cmd.Flags().Uint16Var(&task, "task", 0, "restart only the task of this `NUMBER`")
	cmd.MarkFlagsMutuallyExclusive("failed", "task")
	return c.named(cmd, 1, anyNumber)
}

func (c *common) deleteCommand() *cobra.Command {
	return c.named(&cobra.Command{
		Use: "delete NAME...", Short: "Delete connectors; their offsets stay",
		Long: "Delete connectors. Their offsets stay, so one of the same name goes on from there.\n" +
			"A PostgreSQL connector's replication slot stays too, and holds the server's log until you drop it.",
		Example: "  millrace connectors delete orders",
		RunE: c.run(func(cmd *cobra.Command, worker *client, names []string) error {
			return c.each(cmd, worker, names, func(ctx context.Context, name string) (outcome, error) {
				return outcome{Result: "deleted"}, worker.call(ctx, http.MethodDelete, pathOf(name), nil, nil)
			})
		}),
	}, 1, anyNumber)
}
