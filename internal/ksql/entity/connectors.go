package entity

// CreatedConnector is the result of CREATE CONNECTOR. Its config is masked.
type CreatedConnector struct {
	Head
	Info struct {
		Name   string            `json:"name"`
		Config map[string]string `json:"config"`
		Tasks  []struct{}        `json:"tasks"`
		Type   string            `json:"type"`
	} `json:"info"`
}

// DroppedConnector is the result of DROP CONNECTOR.
type DroppedConnector struct {
	Head
	Name string `json:"connectorName"`
}

// Connectors is the result of SHOW CONNECTORS.
type Connectors struct {
	Head
	Connectors []ConnectorInfo `json:"connectors"`
}

// ConnectorInfo is a connector in a list.
type ConnectorInfo struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Class string `json:"className"`
	State string `json:"state"`
}

// ConnectorPlugins is the result of SHOW CONNECTOR PLUGINS.
type ConnectorPlugins struct {
	Head
	Plugins []ConnectorPlugin `json:"connectorsPlugins"`
}

// ConnectorPlugin is a connector class.
type ConnectorPlugin struct {
	Class   string `json:"className"`
	Type    string `json:"type"`
	Version string `json:"version"`
}

// Connector is the result of DESCRIBE CONNECTOR.
type Connector struct {
	Head
	Class  string `json:"connectorClass"`
	Status struct {
		Name      string      `json:"name"`
		Connector State       `json:"connector"`
		Tasks     []TaskState `json:"tasks"`
		Type      string      `json:"type"`
	} `json:"status"`
	Sources []SourceDescription `json:"sources"`
	Topics  []string            `json:"topics"`
}

// State is that of a connector or task.
type State struct {
	State    string `json:"state"`
	WorkerID string `json:"worker_id"`
	Trace    string `json:"trace,omitempty"`
}

// TaskState is a task's state.
type TaskState struct {
	ID int `json:"id"`
	State
}

func (*CreatedConnector) tag() string { return "connector_info" }
func (*DroppedConnector) tag() string { return "drop_connector" }
func (*Connectors) tag() string       { return "connector_list" }
func (*ConnectorPlugins) tag() string { return "connector_plugins_list" }
func (*Connector) tag() string        { return "connector_description" }
