package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/millrace-cdc/millrace/internal/ksql/client"
	"github.com/millrace-cdc/millrace/internal/ksql/shell"
	"github.com/millrace-cdc/millrace/internal/restclient"
)

const sqlPasswordVariable = "MILLRACE_SQL_PASSWORD"

type sqlFlags struct {
	server, execute, file, output string
	login                         restclient.Login
	definitions                   []string
}

func sqlCommand() *cobra.Command {
	var f sqlFlags
	cmd := &cobra.Command{
		Use:   "sql [URL]",
		Short: "Run streaming SQL on a server, in a shell or from a script",
		Long: "Run streaming SQL on the server at URL, by default http://localhost:8088.\n" +
			"Without -e or -f it opens a shell, or runs what is piped in. A script stops at its first error, with exit code 1.",
		Example: "  millrace sql\n  millrace sql -e 'SHOW STREAMS;'\n  millrace sql https://worker:8088 -u ops -f streams.sql",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				f.server = args[0]
			}
			return f.run(cmd)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.server, "server", "http://localhost:8088", "the server's `URL`, unless that is the argument")
	flags.StringVarP(&f.execute, "execute", "e", "", "run these `STATEMENTS` and exit")
	flags.StringVarP(&f.file, "file", "f", "", "run the statements of a `FILE` and exit")
	flags.StringArrayVarP(&f.definitions, "define", "d", nil, "define a variable, as `NAME=VALUE`")
	flags.StringVar(&f.output, "output", "table", "table, or json for a line of JSON for each result and row")
	f.login.AddFlags(flags, "", sqlPasswordVariable)
	cmd.MarkFlagsMutuallyExclusive("execute", "file")
	return cmd
}

func (f *sqlFlags) run(cmd *cobra.Command) error {
	s, err := f.shell(cmd)
	if err != nil {
		return err
	}
	defer s.Client.Close()
	switch {
	case cmd.Flags().Changed("execute"):
		return s.Run(cmd.Context(), "", f.execute)
	case cmd.Flags().Changed("file") && f.file != "-":
		return s.RunFile(cmd.Context(), f.file)
	case !isTerminal(os.Stdin):
		script, err := io.ReadAll(os.Stdin)
		if err != nil {
			return err
		}
		return s.Run(cmd.Context(), "standard input", string(script))
	}
	history := ""
	if home, err := os.UserHomeDir(); err == nil {
		history = filepath.Join(home, ".millrace_sql_history")
	}
	return s.Interact(cmd.Context(), os.Stdin, history)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

func (f *sqlFlags) shell(cmd *cobra.Command) (*shell.Shell, error) {
	s := &shell.Shell{Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr(), Width: func() int {
		columns, _, _ := term.GetSize(int(os.Stdout.Fd()))
		return max(columns, 0)
	}}
	switch strings.ToLower(f.output) {
	case "json":
		s.JSON = true
	case "table", "tabular":
	default:
		return nil, fmt.Errorf("--output is %q: use table or json", f.output)
	}
	server, err := f.login.Open(f.server)
	if err != nil {
		return nil, err
	}
	s.Client = client.Of(server)
	for _, definition := range f.definitions {
		name, value, found := strings.Cut(definition, "=")
		if !found {
			return nil, errors.New("--define needs NAME=VALUE")
		}
		s.Define(name, value)
	}
	return s, nil
}
