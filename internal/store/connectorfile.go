package store

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const connectorFileVersion = 1

// Connector is what is remembered of a connector between runs.
type Connector struct {
	// Config is as it was written, placeholders unresolved. It is nil for a
	// connector from the command line, whose file has the last word.
	Config map[string]string `json:"config,omitzero"`
	// Target is RUNNING, PAUSED or STOPPED.
	Target string `json:"target"`
}

// Connectors holds connectors by name. It is safe for concurrent use.
type Connectors interface {
	All() map[string]Connector
	// Put returns once the connector is durable. Nil forgets it.
	Put(name string, c *Connector) error
}

// ConnectorFile keeps connectors in a JSON file that only its owner can read.
// The lock of the offset file beside it keeps other workers out.
type ConnectorFile struct {
	path     string
	mu       sync.Mutex
	contents connectorFileContents
}

type connectorFileContents struct {
	Version    int                  `json:"version"`
	Connectors map[string]Connector `json:"connectors"`
}

// OpenConnectorFile reads the file. It may be absent, but not damaged.
func OpenConnectorFile(path string) (*ConnectorFile, error) {
	f := &ConnectorFile{path: path}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return nil, err
	}
	// The parser's message could quote a password.
	if json.Unmarshal(text, &f.contents) != nil {
		return nil, fmt.Errorf("connector file %s is damaged. Restore it from a backup, or delete it and create the connectors again", path)
	}
	if f.contents.Version != connectorFileVersion {
		return nil, fmt.Errorf("connector file %s has format %d, and this release reads format %d: use the release that wrote it", path, f.contents.Version, connectorFileVersion)
	}
	return f, nil
}

// All implements Connectors.
func (f *ConnectorFile) All() map[string]Connector {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.contents.Connectors)
}

// Put implements Connectors.
func (f *ConnectorFile) Put(name string, c *Connector) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := connectorFileContents{connectorFileVersion, map[string]Connector{}}
	maps.Copy(next.Connectors, f.contents.Connectors)
	if delete(next.Connectors, name); c != nil {
		next.Connectors[name] = *c
	}
	text, err := json.Marshal(next, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	if err := replaceFile(f.path, append(text, '\n')); err != nil {
		return fmt.Errorf("storing connectors: %w", err)
	}
	f.contents = next
	return nil
}
