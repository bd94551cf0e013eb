package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
)

// Connector is a connector's config as it was written.
type Connector struct {
	// Config has the connector's name under "name".
	Config map[string]string
	// InitialState is RUNNING, PAUSED or STOPPED in any letter case, or empty. It is not checked here.
	InitialState string
}

// Files returns the .properties, .json and .sql files of a folder, in name order. Any other path stands for itself.
func Files(path string) (files []string, isFolder bool, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, false, nil // reading it reports what is wrong
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, ".") && slices.Contains([]string{".properties", ".json", ".sql"}, extension(name)) {
			files = append(files, filepath.Join(path, name))
		}
	}
	return files, true, err
}

// IsScript reports whether a file is named as SQL.
func IsScript(path string) bool { return extension(path) == ".sql" }

// IsWorker tells a worker's options from a connector's. They may be only those that millrace dev adds to its own.
func IsWorker(props map[string]string) bool {
	return props["connector.class"]+props["name"] == "" && (NamesStorage(props) || props["config.providers"] != "")
}

// NamesStorage reports whether a worker's options say where its Kafka or its offsets are.
func NamesStorage(props map[string]string) bool {
	return props["bootstrap.servers"]+props["config.storage.topic"]+props["offset.storage.file.filename"] != ""
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// ReadConnector reads a connector file: JSON if it is named so, and properties otherwise.
func ReadConnector(path string) (Connector, error) {
	if extension(path) != ".json" {
		config, err := ReadProperties(path)
		for key := range config {
			if strings.HasPrefix(key, "{") {
				return Connector{}, fmt.Errorf("%s: holds JSON: give it a name that ends in .json", path)
			}
		}
		return Connector{Config: config}, err
	}
	text, err := ReadText(path)
	if err != nil {
		return Connector{}, err
	}
	connector, err := parseConnectorJSON(text)
	if err != nil {
		return Connector{}, fmt.Errorf("%s: %w", path, err)
	}
	return connector, nil
}

func parseConnectorJSON(text []byte) (Connector, error) {
	document, err := data.ParseJSON(text)
	if err != nil {
		_, at, _ := data.ReadJSON(text, 0, nil)
		return Connector{}, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:min(at, len(text))], []byte("\n")), err)
	}
	if nested, _ := document.Get("config"); nested.Kind() == data.KindMap {
		return FromCreateRequest(document)
	}
	config, _, err := FromJSON(document)
	return Connector{Config: config}, err
}

// FromCreateRequest reads {"name", "config", "initial_state"}, the body of POST /connectors.
func FromCreateRequest(request data.Value) (Connector, error) {
	nested, _ := request.Get("config")
	config, _, err := FromJSON(nested)
	if err != nil {
		return Connector{}, fmt.Errorf(`"config": %w`, err)
	}
	if outer, _ := request.Get("name"); !outer.IsNull() {
		name, _ := scalarText(outer)
		name = strings.TrimSpace(name)
		if inner, given := config["name"]; given && strings.TrimSpace(inner) != name {
			return Connector{}, fmt.Errorf("the name in the config (%s) is not the connector's name (%s): make them equal, or leave one out", inner, name)
		}
		config["name"] = name
	}
	state, _ := request.Get("initial_state")
	stateText, _ := scalarText(state)
	return Connector{Config: config, InitialState: stateText}, nil
}

// FromJSON reads a flat JSON object as a config. Numbers and booleans become
// their text, as in Connect. Members that are null are listed apart.
func FromJSON(object data.Value) (config map[string]string, nulls []string, err error) {
	if object.Kind() != data.KindMap {
		return nil, nil, errors.New("a config must be a JSON object")
	}
	config = map[string]string{}
	for pair := range slices.Chunk(object.Items(), 2) {
		key := strings.Clone(pair[0].Text())
		if pair[1].IsNull() {
			nulls = append(nulls, key)
			continue
		}
		text, ok := scalarText(pair[1])
		if !ok {
			return nil, nil, fmt.Errorf("%s: is a JSON %s: write it as one string, with commas between the items of a list", key, pair[1].Kind())
		}
		config[key] = text
	}
	return config, nulls, nil
}

func scalarText(v data.Value) (text string, ok bool) {
	switch v.Kind() {
	case data.KindString, data.KindNumber:
		return strings.Clone(v.Text()), true
	case data.KindInt64:
		return strconv.FormatInt(v.Int(), 10), true
	case data.KindBool:
		return strconv.FormatBool(v.Bool()), true
	default:
		return "", false
	}
}
