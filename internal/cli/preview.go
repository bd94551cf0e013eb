package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/cli/check"
	"github.com/millrace-cdc/millrace/internal/cli/output"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/logging"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

type previewFlags struct {
	limits  worker.PreviewLimits
	servers string
	json    bool
}

func previewCommand(catalog spec.Catalog) *cobra.Command {
	var f previewFlags
	cmd := &cobra.Command{
		Use:   "preview [WORKER] FILE",
		Short: "Print a connector's first records after its transforms, and change nothing",
		Long: `Print a connector's first records after its transforms. It stores no offset, and makes no slot,
publication, topic, consumer group or schema.

A source of a log shows rows as a snapshot would, and a sink the start of its topics. WORKER gives the
Kafka, the converters and the providers; without it they are those of millrace dev.
The exit code is 2 if one of the records would be a bad one.`,
		Example: "  millrace preview orders-source.properties\n  millrace preview worker.properties warehouse-sink.json -n 3 --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0:
				return errors.New("name the connector's .properties or .json file")
			case f.limits.Records < 1 || f.limits.Records > worker.MaxPreviewRecords || f.limits.Wait <= 0:
				return fmt.Errorf("--records must be from 1 to %d, and --wait above zero", worker.MaxPreviewRecords)
			}
			s, err := readSubject(catalog, args)
			if err != nil {
				return err
			}
			return f.run(cmd, s)
		},
	}
	flags := cmd.Flags()
	flags.IntVarP(&f.limits.Records, "records", "n", worker.DefaultPreviewRecords, "how many records to show")
	flags.DurationVar(&f.limits.Wait, "wait", worker.DefaultPreviewWait, "how long to wait for them")
	flags.StringVar(&f.servers, "bootstrap-server", "", "the Kafka that a sink reads, as `host:port`; by default the worker's, or localhost:9092")
	flags.BoolVar(&f.json, "json", false, "print a JSON object on a line for each record")
	return cmd
}

func (f *previewFlags) run(cmd *cobra.Command, s *subject) error {
	var report check.Report
	connectors, _ := s.sortFiles(&report)
	if len(report.FileFaults) > 0 {
		return configFaults(report.FileFaults)
	} else if len(connectors) != 1 {
		return fmt.Errorf("a preview is of one connector, and the arguments have %d", len(connectors))
	}
	if f.servers != "" {
		s.workerConfig["bootstrap.servers"] = f.servers
	}
	found, reading := s.readWorker(api.Adopt(s.workerConfig).Config) // nothing listens here
	var faults configFaults
	if faults.add(cmp.Or(s.workerPath, "--bootstrap-server"), reading.Faults...); len(faults) > 0 {
		return faults
	}
	log, _ := logging.New(cmd.ErrOrStderr())
	preview, err := worker.NewInspector(found.worker, log).Preview(cmd.Context(), connectors[0].Config, f.limits)
	if wrong, is := errors.AsType[plugin.Faults](err); is {
		for _, fault := range wrong {
			if s.workerPath == "" && slices.Contains(config.WithPlaceholders(connectors[0].Config), fault.Key) {
				fault.Message = check.Unfilled + ": name the worker's file first"
			}
			faults.add(connectors[0].Path, fault)
		}
		return faults
	}
	if err := cmp.Or(f.print(cmd, preview), err); err != nil {
		return err
	}
	if preview.Dropped > 0 {
		cmd.PrintErrln("The transforms dropped " + output.Count(preview.Dropped, "record") + ".")
	}
	if preview.Note != "" || len(preview.Records) == 0 {
		cmd.PrintErrln("Found " + output.Count(len(preview.Records), "record") + ": " + output.Plain(cmp.Or(preview.Note, "there are no more for now")) + ".")
	}
	if slices.ContainsFunc(preview.Records, func(r pipeline.PreviewRecord) bool { return r.Error != "" }) {
		return output.Unwell
	}
	return nil
}

func (f *previewFlags) print(cmd *cobra.Command, preview worker.Preview) error {
	if f.json {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetEscapeHTML(false)
		for _, r := range preview.Records {
			if err := encoder.Encode(r); err != nil {
				return err
			}
		}
		return nil
	}
	var text strings.Builder
	line := func(label, value string) {
		fmt.Fprintf(&text, "  %-8s%s\n", label, output.Plain(cmp.Or(value, "null")))
	}
	for _, r := range preview.Records {
		if text.WriteString(output.Plain(r.Topic) + "\n"); r.From != "" {
			line("from", r.From)
		}
		if r.Error != "" {
			line("BAD", r.Error)
			continue
		}
		line("key", string(r.Key))
		line("value", string(r.Value))
		for _, h := range r.Headers {
			line("header", h.Name+" = "+cmp.Or(string(h.Value), "null"))
		}
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), text.String())
	return err
}
