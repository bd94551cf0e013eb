package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// setup is a worker's config and its connectors' configs, all found sound.
type setup struct {
	worker     *spec.Worker
	api        *api.Settings
	sql        *engine.Settings // nil without a SQL server
	scripts    []*engine.Script
	notices    plugin.Faults
	connectors []worker.FileConnector
}

// configFaults is every fault of every file, one on a line.
type configFaults []string

func (f configFaults) Error() string {
	count := fmt.Sprintf("%d faults", len(f))
	if len(f) == 1 {
		count = "a fault"
	}
	return fmt.Sprintf("the config has %s, and nothing was started:\n  %s", count, strings.Join(f, "\n  "))
}

func (f *configFaults) add(path string, faults ...plugin.Fault) {
	for _, fault := range faults {
		*f = append(*f, fmt.Sprintf("%s: %s: %s", path, fault.Key, fault.Message))
	}
}

// workerReader reads the config of one kind of worker.
type workerReader func(map[string]string, spec.Catalog, func(*plugin.Options)) (*spec.Worker, spec.Reading)

// load checks all the configs, without connecting or writing, and reports all their faults at once.
func load(read workerReader, catalog spec.Catalog, workerPath string, workerConfig map[string]string, given files) (*setup, error) {
	s := &setup{}
	var reading spec.Reading
	s.worker, reading = read(workerConfig, catalog, func(o *plugin.Options) { s.api, s.sql = api.Declare(o), engine.Declare(o) })
	s.notices = reading.Notices
	var faults configFaults
	faults.add(workerPath, reading.Faults...)
	// A connector inherits some of the worker's options, and with them their faults.
	ofWorker := map[plugin.Fault]bool{}
	for _, fault := range reading.Faults {
		ofWorker[fault] = true
	}

	s.passOver(given.workers, workerPath)
	pathOf := map[string]string{}
	for _, file := range slices.Concat(given.connectors, s.loadScripts(catalog, given.scripts, &faults)) {
		if file.err != nil {
			faults = append(faults, file.err.Error())
			continue
		}
		connector, reading := s.worker.ReadConnector(file.Config, config.FromFile)
		target, err := worker.ParseTarget(file.InitialState)
		if err != nil {
			reading.Faults.Add("initial_state", "%v", err)
		}
		if other, taken := pathOf[connector.Name]; taken && connector.Name != "" {
			reading.Faults.Add("name", "%q is also the name of the connector in %s: give each its own", connector.Name, other)
		}
		pathOf[connector.Name] = file.path
		for _, fault := range reading.Faults {
			if _, own := file.Config[fault.Key]; own || !ofWorker[fault] {
				faults.add(file.path, fault)
			}
		}
		s.connectors = append(s.connectors, worker.FileConnector{Config: file.Config, Target: target})
	}
	if len(faults) > 0 {
		return nil, faults
	}
	return s, nil
}

// passOver notes the workers' files that were found among connectors, but for the one in use.
func (s *setup) passOver(workers []string, inUse string) {
	for _, path := range workers {
		if filepath.Clean(path) != filepath.Clean(inUse) {
			s.notices.Add(path, "is a worker's file, and is not used unless you name it as such")
		}
	}
}

// loadScripts parses the scripts, and returns the connectors that they create.
func (s *setup) loadScripts(catalog spec.Catalog, scripts []scriptFile, faults *configFaults) (connectors []connectorFile) {
	for _, file := range scripts {
		switch {
		case file.bystander:
			s.notices.Add(file.path, "is not run, since no .sql file in its folder creates a stream or connector: to run it, name it on the command line")
		case s.sql == nil && file.inFolder:
			s.notices.Add(file.path, "is not run, since the worker's config has no %s", engine.ServiceKey)
		case s.sql == nil:
			*faults = append(*faults, fmt.Sprintf("%s: needs the SQL server: add a line such as %s=default_ to the worker's config", file.path, engine.ServiceKey))
		case file.err != nil:
			*faults = append(*faults, file.err.Error())
		default:
			script, errs := s.sql.ParseScript(file.path, file.text, catalog)
			for _, err := range errs {
				*faults = append(*faults, strings.ReplaceAll(err.Error(), "\n", "\n  "))
			}
			for _, created := range script.Connectors {
				connectors = append(connectors, connectorFile{path: file.path, Connector: config.Connector{Config: created}})
			}
			s.scripts = append(s.scripts, script)
		}
	}
	return connectors
}
