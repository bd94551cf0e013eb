package cli

import (
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// subject is what check and preview look at: files, and the worker that would run them.
type subject struct {
	catalog spec.Catalog
	// workerPath is empty if none was named.
	workerPath   string
	workerConfig map[string]string
	// ownKafka is set if that file is a whole worker's. Otherwise workerConfig is like that of millrace dev, with the file added.
	ownKafka bool
	files
}

// readSubject reads the arguments [WORKER] FILE...
func readSubject(catalog spec.Catalog, args []string) (s *subject, err error) {
	const json = "org.apache.kafka.connect.json.JsonConverter"
	s = &subject{catalog: catalog, workerConfig: map[string]string{
		"bootstrap.servers": "localhost:9092", "key.converter": json, "value.converter": json, "offset.storage.file.filename": "offsets", engine.ServiceKey: "default_",
		"listeners": "http://127.0.0.1:8083",
	}}
	if info, err := os.Stat(args[0]); err != nil {
		return nil, err
	} else if !info.IsDir() && !config.IsScript(args[0]) && !strings.EqualFold(filepath.Ext(args[0]), ".json") {
		props, err := config.ReadProperties(args[0])
		if err != nil {
			return nil, err
		}
		if config.IsWorker(props) {
			if s.ownKafka = config.NamesStorage(props); s.ownKafka {
				clear(s.workerConfig)
			}
			maps.Copy(s.workerConfig, props)
			s.workerPath, args = args[0], args[1:]
		}
	}
	s.files, err = readFiles(args)
	return s, err
}

// readWorker reads a worker's config as the command that would run it does.
func (s *subject) readWorker(props map[string]string) (*setup, spec.Reading) {
	read := spec.ReadWorker
	if props["config.storage.topic"] != "" || props["group.id"] != "" && props["offset.storage.file.filename"] == "" {
		read = spec.ReadDistributedWorker
	}
	found := &setup{}
	var reading spec.Reading
	found.worker, reading = read(props, s.catalog, func(o *plugin.Options) { found.api, found.sql = api.Declare(o), engine.Declare(o) })
	return found, reading
}
