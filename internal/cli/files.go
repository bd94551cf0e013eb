package cli

import (
	"regexp"
	"slices"

	"github.com/millrace-cdc/millrace/internal/config"
)

// files are those that the command line names.
type files struct {
	connectors []connectorFile
	scripts    []scriptFile
	// workers are the paths of workers' files that lie in a folder of connectors.
	workers []string
}

// connectorFile is a connector's config, or the reason why its file could not be read.
type connectorFile struct {
	path string
	config.Connector
	err error
}

// scriptFile is a .sql file's text, or the reason why it could not be read.
type scriptFile struct {
	path, text string
	err        error
	inFolder   bool
	// bystander marks SQL that lies beside connectors but is meant for their database.
	bystander bool
}

var createsStreamOrConnector = regexp.MustCompile(`(?im)(^|;)\W*CREATE\s+(OR\s+REPLACE\s+)?((SOURCE|SINK)\s+)?(STREAM|CONNECTOR)\b`)

func readFiles(args []string) (all files, err error) {
	for _, arg := range args {
		paths, isFolder, err := config.Files(arg)
		if err != nil {
			return all, err
		}
		var scripts []scriptFile
		for _, path := range paths {
			if config.IsScript(path) {
				text, err := config.ReadText(path)
				scripts = append(scripts, scriptFile{path: path, text: string(text), err: err, inFolder: isFolder})
			} else if connector, err := config.ReadConnector(path); isFolder && config.IsWorker(connector.Config) {
				all.workers = append(all.workers, path)
			} else {
				all.connectors = append(all.connectors, connectorFile{path, connector, err})
			}
		}
		streaming := slices.ContainsFunc(scripts, func(s scriptFile) bool { return createsStreamOrConnector.MatchString(s.text) })
		for _, script := range scripts {
			if script.bystander = isFolder && !streaming; script.bystander {
				script.text = ""
			}
			all.scripts = append(all.scripts, script)
		}
	}
	return all, nil
}
