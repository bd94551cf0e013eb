// Package cli is the millrace command line.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/cli/topics"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

const version = "0.1.0"

// Run runs the command that the process was started with, and returns the exit code.
func Run(catalog spec.Catalog) int {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer restoreSignals()
	context.AfterFunc(ctx, restoreSignals) // the first signal drains, and a second ends the process

	if err := profiled(func() error { return rootCommand(catalog).ExecuteContext(ctx) }); err != nil {
		fmt.Fprintln(os.Stderr, "millrace:", err)
		return 1
	}
	return 0
}

func rootCommand(catalog spec.Catalog) *cobra.Command {
	root := &cobra.Command{
		Use:           "millrace",
		Short:         "Stream database changes through Kafka, with Kafka Connect's configs",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(demoCommand(catalog), devCommand(catalog), standaloneCommand(catalog), distributedCommand(catalog), sqlCommand(), topics.Command())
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
