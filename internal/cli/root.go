// Package cli is the millrace command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/cli/connectors"
	"github.com/millrace-cdc/millrace/internal/cli/output"
	"github.com/millrace-cdc/millrace/internal/cli/topics"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

const version = "0.2.0"

// Run runs the command that the process was started with, and returns the exit code.
func Run(catalog spec.Catalog) int {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer restoreSignals()
	context.AfterFunc(ctx, restoreSignals) // the first signal drains, and a second ends the process

	err := profiled(func() error { return rootCommand(catalog).ExecuteContext(ctx) })
	if code, is := errors.AsType[output.Exit](err); is {
		return int(code)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "millrace:", err)
		return 1
	}
	return 0
}

func rootCommand(catalog spec.Catalog) *cobra.Command {
	root := &cobra.Command{
		Use:           "millrace",
		Short:         "Stream database changes through Kafka, with Kafka Connect's configs",
		Example:       "  millrace demo\n  millrace check connect-distributed.properties\n  source <(millrace completion bash)",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddGroup(&cobra.Group{ID: "run", Title: "Run a worker:"}, &cobra.Group{ID: "tools", Title: "Tools:"})
	for _, cmd := range []*cobra.Command{demoCommand(catalog), devCommand(catalog), standaloneCommand(catalog), distributedCommand(catalog)} {
		cmd.GroupID = "run"
		root.AddCommand(withLog(cmd))
	}
	for _, cmd := range []*cobra.Command{checkCommand(catalog), previewCommand(catalog), connectors.Command(), topics.Command(), sqlCommand()} {
		cmd.GroupID = "tools"
		root.AddCommand(cmd)
	}
	return root
}

// profiled writes a CPU profile of run if MILLRACE_CPU_PROFILE names a file.
func profiled(run func() error) error {
	path := os.Getenv("MILLRACE_CPU_PROFILE")
	if path == "" {
		return run()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return run()
}
