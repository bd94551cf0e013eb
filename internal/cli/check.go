package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/cli/check"
	"github.com/millrace-cdc/millrace/internal/cli/output"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/logging"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

func checkCommand(catalog spec.Catalog) *cobra.Command {
	var asJSON, noConnect bool
	cmd := &cobra.Command{
		Use:   "check [WORKER] [FILE...]",
		Short: "Check configs and prerequisites, or whether a Java cluster can be taken over",
		Long: `Check configs and prerequisites, or whether a Java cluster can be taken over. It changes nothing.

` + fileHelp + `
WORKER is a worker's .properties file. Alone, a distributed one checks the connectors in its cluster's
topics, also while Java runs them. It shows where each would resume, and the lines that the file lacks.

The exit code is 0 if all can run, 2 if something cannot, 3 if all can once those lines are added,
and 1 if the check could not be made.`,
		Example: "  millrace check connectors/\n  millrace check connect-distributed.properties\n  millrace check connect-standalone.properties orders.properties --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name what to check: connector files, .sql scripts, folders of them, or a worker's .properties file")
			}
			s, err := readSubject(catalog, args)
			if err != nil {
				return err
			}
			if s.workerPath == "" && len(s.connectors)+len(s.scripts) == 0 {
				return fmt.Errorf("%s has no connector and no .sql script", strings.Join(args, ", "))
			}
			log, _ := logging.New(cmd.ErrOrStderr())
			report := &check.Report{}
			connectors, loaded := s.sortFiles(report)
			loaded.rehearse(cmd.Context(), report)
			job := check.Job{WorkerPath: s.workerPath, WorkerConfig: s.workerConfig, OwnKafka: s.ownKafka, Files: connectors, Connect: !noConnect, Log: log}
			job.ReadWorker = func(props map[string]string) (*spec.Worker, spec.Reading) {
				found, reading := s.readWorker(props)
				return found.worker, reading
			}
			if err := check.Run(cmd.Context(), job, report); err != nil {
				return err
			}
			if asJSON {
				err = output.JSON(cmd.OutOrStdout(), report)
			} else {
				_, err = fmt.Fprint(cmd.OutOrStdout(), report)
			}
			return cmp.Or(err, report.Verdict.Exit())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, for scripts")
	cmd.Flags().BoolVar(&noConnect, "no-connect", false, "read the connectors' configs, but let none of them connect")
	return cmd
}

// rehearse plans the scripts, if all could be parsed.
func (s *setup) rehearse(ctx context.Context, report *check.Report) {
	if len(s.scripts) == 0 || len(s.scripts) != len(report.Scripts) {
		return
	}
	if fault, doubt := s.sql.Rehearse(ctx, s.scripts); fault != nil {
		report.FileFaults = append(report.FileFaults, fault.Error())
	} else if doubt != nil {
		report.FileNotices = append(report.FileNotices, doubt.Error()+"\nThat depends on what the server has, so this statement and the later ones are only parsed")
	}
}

// sortFiles returns the connectors of the files and scripts, and the scripts in a setup. It reports the rest.
func (s *subject) sortFiles(report *check.Report) (connectors []check.File, found *setup) {
	found, _ = s.readWorker(s.workerConfig) // the check reports its faults
	var faults configFaults
	all := slices.Clone(s.connectors)
	for _, script := range s.scripts {
		before := len(faults) + len(found.notices)
		if all = append(all, found.loadScripts(s.catalog, []scriptFile{script}, &faults)...); len(faults)+len(found.notices) == before {
			report.Scripts = append(report.Scripts, script.path)
		}
	}
	for _, file := range all {
		switch {
		case file.err != nil:
			faults = append(faults, file.err.Error())
		case config.IsWorker(file.Config):
			found.notices.Add(file.path, "is a worker's file, which counts only as the first argument")
		default:
			connectors = append(connectors, check.File{Path: file.path, Connector: file.Connector})
		}
	}
	found.passOver(s.workers, s.workerPath)
	for _, notice := range found.notices {
		report.FileNotices = append(report.FileNotices, notice.Key+" "+notice.Message)
	}
	report.FileFaults = faults
	return connectors, found
}
