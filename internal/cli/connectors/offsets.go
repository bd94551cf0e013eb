package connectors

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/cli/output"
	"github.com/millrace-cdc/millrace/plugin"
)

// position keeps its JSON as it came, since a float would round a 64-bit offset.
type position struct {
	Partition json.RawMessage `json:"partition"`
	Offset    json.RawMessage `json:"offset"`
}

type positions struct {
	Offsets []position `json:"offsets"`
}

// identity is equal for flat objects with the same members.
func identity(object json.RawMessage) string {
	parsed, _ := data.ParseJSON(object) // it was read as JSON
	return plugin.PartitionID(parsed)
}

func (p positions) byPartition() map[string]string {
	offsets := map[string]string{}
	for _, at := range p.Offsets {
		offsets[identity(at.Partition)] = identity(at.Offset)
	}
	return offsets
}

func (p positions) equal(other positions) bool {
	return maps.Equal(p.byPartition(), other.byPartition())
}

func (c *client) offsets(ctx context.Context, name string) (p positions, err error) {
	err = c.call(ctx, http.MethodGet, pathOf(name, "offsets"), nil, &p)
	return p, err
}

func (c *common) offsetsCommand() *cobra.Command {
	var file string
	var reset bool
	cmd := &cobra.Command{
		Use: "offsets NAME", Short: "Show where a connector stands, or move a stopped one",
		Long: "Show where a connector stands. --set and --reset move one that is stopped.\n" +
			"--set takes what --json prints. Partitions that the file leaves out stay, and an offset of null forgets its partition.",
		Example: "  millrace connectors offsets orders --json > offsets.json\n  millrace connectors stop orders\n  millrace connectors offsets orders --set offsets.json",
		RunE: c.run(func(cmd *cobra.Command, worker *client, names []string) error {
			ctx, name := cmd.Context(), names[0]
			var err error
			if reset {
				err = worker.call(ctx, http.MethodDelete, pathOf(name, "offsets"), nil, nil)
			} else if cmd.Flags().Changed("set") {
				err = worker.setOffsets(ctx, name, file, cmd.InOrStdin())
			}
			if err != nil {
				return worker.adviseStop(ctx, name, worker.suggest(ctx, name, err))
			}
			now, err := worker.offsets(ctx, name)
			switch {
			case err != nil:
				return worker.suggest(ctx, name, err)
			case c.json:
				return output.JSON(cmd.OutOrStdout(), now)
			case len(now.Offsets) == 0:
				cmd.PrintErrln(output.Plain(name) + " has no offsets, so it starts from the beginning.")
				return nil
			}
			rows := [][]string{{"PARTITION", "OFFSET"}}
			for _, p := range now.Offsets {
				rows = append(rows, []string{string(p.Partition), string(p.Offset)})
			}
			return output.Table(cmd.OutOrStdout(), rows)
		}),
	}
	cmd.Flags().StringVar(&file, "set", "", "store the offsets of a JSON `FILE`, or with - of standard input")
	cmd.Flags().BoolVar(&reset, "reset", false, "forget all offsets, so that the connector starts from the beginning")
	cmd.MarkFlagsMutuallyExclusive("set", "reset")
	return c.named(cmd, 1, 1)
}

func (c *client) setOffsets(ctx context.Context, name, path string, input io.Reader) error {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	}
	// PowerShell's > writes UTF-16.
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(input, maxReplyBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}
	if _, err := data.ParseJSON(text); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return c.call(ctx, http.MethodPatch, pathOf(name, "offsets"), json.RawMessage(text), nil)
}

// adviseStop words the way out as a command, if the worker has refused a change because the connector is not stopped.
func (c *client) adviseStop(ctx context.Context, name string, err error) error {
	if !hasCode(err, http.StatusBadRequest) {
		return err
	}
	if s, statusErr := c.status(ctx, name); statusErr == nil && s.Connector.State != stopped {
		return fmt.Errorf("%s is %s, and only a stopped connector can be moved: run millrace connectors stop %[1]s", output.Word(name), strings.ToLower(s.Connector.State))
	}
	return err
}
