package connectors

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/plugin"
)

// wanted is a connector as a file has it.
type wanted struct {
	path         string
	config       map[string]string
	initialState string
}

func (c *common) applyCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use: "apply FILE...", Short: "Create or update connectors from files; one that matches its file is left alone",
		Long: "Create or update connectors from .properties or .json files, or folders of them.\n\n" +
			"A connector that matches its file is not restarted, and one that exists keeps its state. None is deleted.",
		Example: "  millrace connectors apply connectors/\n  millrace connectors apply orders.json --dry-run",
		RunE: c.run(func(cmd *cobra.Command, worker *client, paths []string) error {
			names, files, err := readWanted(cmd, paths)
			if err != nil {
				return err
			}
			return c.each(cmd, worker, names, func(ctx context.Context, name string) (outcome, error) {
				return worker.apply(ctx, name, files[name], dryRun)
			})
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would change")
	return cmd
}

// readWanted reads all the files, and reports all their faults at once.
func readWanted(cmd *cobra.Command, args []string) (names []string, files map[string]wanted, _ error) {
	files = map[string]wanted{}
	var faults []error
	for _, arg := range args {
		paths, isFolder, err := config.Files(arg)
		faults = append(faults, err)
		for _, path := range paths {
			if config.IsScript(path) && isFolder {
				cmd.PrintErrln(path + ": passed over; millrace sql -f runs a script")
				continue
			}
			w, err := readOne(path)
			if errors.Is(err, errWorker) && isFolder {
				cmd.PrintErrln(path + ": passed over; it is a worker's file")
				continue
			}
			name := w.config["name"]
			if other, taken := files[name]; taken && err == nil {
				err = fmt.Errorf("%s: name: %q is also the name of the connector in %s: give each its own", path, name, other.path)
			}
			if faults = append(faults, err); err == nil {
				names, files[name] = append(names, name), w
			}
		}
	}
	if err := errors.Join(faults...); err != nil {
		return nil, nil, fmt.Errorf("nothing was applied:\n%w", err)
	}
	if len(names) == 0 {
		return nil, nil, errors.New("name a connector's .properties or .json file, or a folder that has some")
	}
	return names, files, nil
}

var errWorker = errors.New("is a worker's file, and no connector")

func readOne(path string) (wanted, error) {
	if config.IsScript(path) {
		return wanted{}, fmt.Errorf("%s: is a script: run it with millrace sql -f", path)
	}
	file, err := config.ReadConnector(path)
	if err != nil {
		return wanted{}, err
	}
	if config.IsWorker(file.Config) {
		return wanted{}, fmt.Errorf("%s: %w", path, errWorker)
	}
	if file.Config["connector.class"] == "" {
		return wanted{}, fmt.Errorf("%s: connector.class: is required; if this is no connector, move it out of the folder", path)
	}
	if file.Config["name"] = strings.TrimSpace(file.Config["name"]); file.Config["name"] == "" {
		return wanted{}, fmt.Errorf("%s: name: is required", path)
	}
	target, err := worker.ParseTarget(file.InitialState)
	if err != nil {
		return wanted{}, fmt.Errorf("%s: initial_state: %w", path, err)
	}
	return wanted{path, file.Config, string(target)}, nil
}

func (c *client) apply(ctx context.Context, name string, w wanted, dryRun bool) (outcome, error) {
	shown, err := c.config(ctx, name)
	switch {
	case err != nil:
		return outcome{}, err
	case shown == nil && dryRun:
		return outcome{Result: "would be created"}, nil
	case shown == nil:
		return outcome{Result: "created"}, c.create(ctx, w.config, w.initialState)
	}
	differing := config.Differing(w.config, shown)
	// Only keys are printed, since the file's values may be secret.
	changed := slices.DeleteFunc(slices.Clone(differing), func(key string) bool { return mayStandFor(shown[key], w.config[key]) })
	switch {
	case len(differing) == 0:
		return outcome{Result: "unchanged"}, nil
	case dryRun && len(changed) == 0:
		return outcome{Result: "unchanged", Detail: "unless a secret is new, which a dry run cannot compare: " + strings.Join(differing, ", ")}, nil
	case dryRun:
		return outcome{Result: "would be updated", Detail: strings.Join(changed, ", ")}, nil
	case len(changed) > 0:
		return outcome{Result: "updated", Detail: strings.Join(changed, ", ")}, c.call(ctx, http.MethodPut, pathOf(name, "config"), w.config, nil)
	}
	// Only Millrace masks secrets, and only it can compare them.
	var reply struct{ Changed bool }
	if err = c.call(ctx, http.MethodPut, pathOf(name, "apply"), w.config, &reply); reply.Changed {
		return outcome{Result: "updated", Detail: "a secret"}, err
	}
	return outcome{Result: "unchanged"}, err
}

// mayStandFor reports whether a value that a worker shows is this one with its secrets masked.
func mayStandFor(shown, value string) bool {
	parts := strings.Split(strings.TrimSpace(shown), plugin.Mask)
	rest, fits := strings.CutPrefix(strings.TrimSpace(value), parts[0])
	for i := 1; i < len(parts)-1 && fits; i++ {
		_, rest, fits = strings.Cut(rest, parts[i])
	}
	return fits && len(parts) > 1 && rest != "" && strings.HasSuffix(rest, parts[len(parts)-1])
}
