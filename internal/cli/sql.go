package cli

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/ksql/client"
	"github.com/millrace-cdc/millrace/internal/ksql/shell"
	"github.com/millrace-cdc/millrace/internal/tlsconf"
	"github.com/millrace-cdc/millrace/plugin"
)

const sqlPasswordVariable = "MILLRACE_SQL_PASSWORD"

type sqlFlags struct {
	server, execute, file, user, password, configFile, output string
	definitions                                               []string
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
	flags.StringVarP(&f.user, "user", "u", "", "the user for basic auth")
	flags.StringVarP(&f.password, "password", "p", "", "the user's password; without it, "+sqlPasswordVariable+" or else a prompt")
	flags.StringVar(&f.configFile, "config-file", "", "a .properties `FILE` with ssl.truststore.* and ssl.keystore.* for an https URL")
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
	tlsConfig, err := f.tls()
	if err != nil {
		return nil, err
	}
	if s.Client, err = client.New(f.server, tlsConfig); err != nil {
		return nil, err
	}
	for _, definition := range f.definitions {
		name, value, found := strings.Cut(definition, "=")
		if !found {
			return nil, errors.New("--define needs NAME=VALUE")
		}
		s.Define(name, value)
	}
	return s, f.logIn(s)
}

func (f *sqlFlags) tls() (*tls.Config, error) {
	if f.configFile == "" {
		return nil, nil
	}
	props, err := config.ReadProperties(f.configFile)
	if err != nil {
		return nil, err
	}
	o := plugin.NewOptions(props)
	settings := tlsconf.Declare(o)
	if faults, _ := o.Finish(); len(faults) > 0 {
		return nil, fmt.Errorf("%s: %w", f.configFile, faults)
	}
	return settings.Client(), nil
}

func (f *sqlFlags) logIn(s *shell.Shell) error {
	c := s.Client
	c.User, c.Password = cmp.Or(f.user, c.User), cmp.Or(f.password, c.Password, os.Getenv(sqlPasswordVariable))
	if c.User == "" || c.Password != "" || !isTerminal(os.Stdin) {
		return nil
	}
	fmt.Fprint(s.Err, "Password: ")
	password, err := term.ReadPassword(int(os.Stdin.Fd()))
	fmt.Fprintln(s.Err)
	c.Password = string(password)
	return err
}
