// Package connectors is the millrace connectors command, a client of Connect's REST API.
package connectors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/cli/output"
	"github.com/millrace-cdc/millrace/internal/restclient"
)

const urlVariable = "MILLRACE_URL"

// common holds the flags that every subcommand has.
type common struct {
	url      string
	login    restclient.Login
	json     bool
	patience time.Duration
}

// Command returns millrace connectors, with its subcommands.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "connectors",
		Short: "List, change and move the connectors of a running worker",
		Long:  "List, change and move the connectors of a running worker, over its REST API. Except for replay and import, the worker may be Java's.",
		Example: `  millrace connectors list
  millrace connectors apply connectors/
  millrace connectors status orders --url https://worker:8083 -u ops`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	c := &common{}
	flags := cmd.PersistentFlags()
	// The variable is not the flag's default, since help would show a password in it.
	flags.StringVar(&c.url, "url", "", "the worker's `URL`; without it, "+urlVariable+" or else http://localhost:8083")
	c.login.AddFlags(flags, "", "MILLRACE_PASSWORD")
	flags.BoolVar(&c.json, "json", false, "print JSON, for scripts")
	flags.DurationVar(&c.patience, "timeout", time.Minute, "how long to wait for a connector to reach a state")
	cmd.AddCommand(c.listCommand(), c.statusCommand(), c.applyCommand(),
		c.targetCommand("pause", paused, "Pause connectors, and wait until their tasks have drained"),
		c.targetCommand("resume", running, "Run paused or stopped connectors, and wait until their tasks run"),
		c.targetCommand("stop", stopped, "Stop connectors, so that their offsets can be changed"),
		c.restartCommand(), c.deleteCommand(), c.offsetsCommand(), c.replayCommand(), c.importCommand())
	return cmd
}

func (c *common) open() (*client, error) {
	server, err := c.login.Open(cmp.Or(c.url, os.Getenv(urlVariable), "http://localhost:8083"))
	return &client{server, c.patience}, err
}

// run makes a command's RunE out of work that needs a client.
func (c *common) run(work func(cmd *cobra.Command, worker *client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		worker, err := c.open()
		if err != nil {
			return err
		}
		defer worker.Close()
		return work(cmd, worker, args)
	}
}

// anyNumber is the most names of a command that has no limit.
const anyNumber = -1

// named makes a command take the names of connectors, and complete them.
func (c *common) named(cmd *cobra.Command, least, most int) *cobra.Command {
	cmd.Args = func(cmd *cobra.Command, names []string) error {
		switch {
		case len(names) < least:
			return fmt.Errorf("name the connector, as in: %s orders", cmd.CommandPath())
		case most != anyNumber && len(names) > most:
			return errors.New("name one connector only")
		case slices.ContainsFunc(names, func(name string) bool { return strings.TrimSpace(name) == "" }):
			return errors.New("a connector's name is empty: check the variable that it came from")
		}
		return nil
	}
	cmd.ValidArgsFunction = c.completeName
	return cmd
}

func (c *common) completeName(cmd *cobra.Command, given []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
	defer cancel()
	c.login.NoPrompt = true
	if worker, err := c.open(); err == nil {
		names, _ = worker.names(ctx) // a shell has no place for the error
	}
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(given, name) }), cobra.ShellCompDirectiveNoFileComp
}

// outcome is what a command did to one connector.
type outcome struct {
	Name   string `json:"name"`
	Result string `json:"result"`
	Detail string `json:"detail,omitempty"`
}

const (
	// resultError is that of a request that did not work, and resultFailed that of one after which the connector has failed.
	resultError  = "error"
	resultFailed = "failed"
)

// each does something to each connector, also after an error with one, and prints the outcomes.
func (c *common) each(cmd *cobra.Command, worker *client, names []string, do func(ctx context.Context, name string) (outcome, error)) error {
	outcomes, verdict := []outcome{}, error(nil)
	for _, name := range names {
		o, err := do(cmd.Context(), name)
		if _, refused := errors.AsType[*refusal](err); err != nil && !refused && len(outcomes) == 0 {
			return err // the worker is out of reach for the others too
		} else if err != nil {
			o, verdict = outcome{Result: resultError, Detail: worker.suggest(cmd.Context(), name, err).Error()}, output.Exit(1)
		} else if o.Result == resultFailed {
			verdict = cmp.Or[error](verdict, output.Unwell)
		}
		o.Name = name
		if outcomes = append(outcomes, o); !c.json {
			o.print(cmd)
		}
	}
	if c.json {
		return cmp.Or(output.JSON(cmd.OutOrStdout(), outcomes), verdict)
	}
	return verdict
}

func (o outcome) print(cmd *cobra.Command) {
	out, line := cmd.OutOrStdout(), output.Plain(o.Name)+": "+o.Result
	if o.Result == resultError {
		out = cmd.ErrOrStderr()
	}
	if o.Detail != "" {
		line += ": " + output.Lines(o.Detail, "")
	}
	fmt.Fprintln(out, line)
}
