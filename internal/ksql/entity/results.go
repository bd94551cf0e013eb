package entity

// Command is the result of a statement that changes the catalog.
type Command struct {
	Head
	ID       string        `json:"commandId"`
	Status   CommandStatus `json:"commandStatus"`
	Sequence int64         `json:"commandSequenceNumber"`
}

// CommandStatus says how a command ended.
type CommandStatus struct {
	Status  string  `json:"status"`
	Message string  `json:"message"`
	QueryID *string `json:"queryId"`
}

// Notice is the result of a statement that had nothing to do.
type Notice struct {
	Head
	Message string `json:"message"`
}

// TerminatedQuery is the result of TERMINATE for a push query.
type TerminatedQuery struct {
	Head
	QueryID    string `json:"queryId"`
	Terminated bool   `json:"wasTerminated"`
}

// Streams is the result of SHOW STREAMS.
type Streams struct {
	Head
	Streams []SourceInfo `json:"streams"`
}

// Tables is the result of SHOW TABLES.
type Tables struct {
	Head
	Tables []SourceInfo `json:"tables"`
}

// SourceInfo is a stream or table in a list.
type SourceInfo struct {
	Type        string `json:"type"`
	Name        string `json:"name"`
	Topic       string `json:"topic"`
	KeyFormat   string `json:"keyFormat"`
	ValueFormat string `json:"valueFormat"`
	Windowed    bool   `json:"isWindowed"`
}

// Topics is the result of SHOW TOPICS.
type Topics struct {
	Head
	Topics []TopicInfo `json:"topics"`
}

// TopicInfo is a topic, with the number of replicas of each partition.
type TopicInfo struct {
	Name     string `json:"name"`
	Replicas []int  `json:"replicaInfo"`
}

// TopicsExtended is the result of SHOW TOPICS EXTENDED.
type TopicsExtended struct {
	Head
	Topics []TopicUse `json:"topics"`
}

// TopicUse is a topic with its readers.
type TopicUse struct {
	TopicInfo
	Consumers int `json:"consumerCount"`
	Groups    int `json:"consumerGroupCount"`
}

// Queries is the result of SHOW QUERIES.
type Queries struct {
	Head
	Queries []RunningQuery `json:"queries"`
}

// RunningQuery is a query in a list.
type RunningQuery struct {
	ID          string         `json:"id"`
	Text        string         `json:"queryString"`
	Sinks       []string       `json:"sinks"`
	SinkTopics  []string       `json:"sinkKafkaTopics"`
	StatusCount map[string]int `json:"statusCount"`
	Type        string         `json:"queryType"`
	State       string         `json:"state"`
}

// Types is the result of SHOW TYPES.
type Types struct {
	Head
	Types map[string]Schema `json:"types"`
}

// Properties is the result of SHOW PROPERTIES.
type Properties struct {
	Head
	Properties  []Property `json:"properties"`
	Overwritten []string   `json:"overwrittenProperties"`
	Defaults    []string   `json:"defaultProperties"`
}

// Property is a setting in effect.
type Property struct {
	Name     string `json:"name"`
	Scope    string `json:"scope"`
	Value    string `json:"value"`
	Editable bool   `json:"editable"`
	Level    string `json:"level"`
}

// Variables is the result of SHOW VARIABLES.
type Variables struct {
	Head
	Variables []Variable `json:"variables"`
}

// Variable is one that DEFINE or the request has set.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Functions is the result of SHOW FUNCTIONS.
type Functions struct {
	Head
	Functions []FunctionName `json:"functions"`
}

// FunctionName is a function in a list.
type FunctionName struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Category string `json:"category"`
}

// Function is the result of DESCRIBE FUNCTION.
type Function struct {
	Head
	Name        string      `json:"name"`
	Description string      `json:"description"`
	Author      string      `json:"author"`
	Version     string      `json:"version"`
	Path        string      `json:"path"`
	Type        string      `json:"type"`
	Signatures  []Signature `json:"functions"`
}

// Signature is one way to call a function.
type Signature struct {
	Arguments   []Argument `json:"arguments"`
	ReturnType  string     `json:"returnType"`
	Description string     `json:"description"`
}

// Argument is a parameter of a signature.
type Argument struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Description string `json:"description"`
	Variadic    bool   `json:"isVariadic"`
}

// TopicAssertion is the result of ASSERT TOPIC.
type TopicAssertion struct {
	Head
	Topic  string `json:"topicName"`
	Exists bool   `json:"exists"`
}

// SchemaAssertion is the result of ASSERT SCHEMA.
type SchemaAssertion struct {
	Head
	Subject *string `json:"subject"`
	ID      *int    `json:"id"`
	Exists  bool    `json:"exists"`
}

func (*Command) tag() string         { return "currentStatus" }
func (*Notice) tag() string          { return "warning_entity" }
func (*TerminatedQuery) tag() string { return "terminate_query" }
func (*Streams) tag() string         { return "streams" }
func (*Tables) tag() string          { return "tables" }
func (*Topics) tag() string          { return "kafka_topics" }
func (*TopicsExtended) tag() string  { return "kafka_topics_extended" }
func (*Queries) tag() string         { return "queries" }
func (*Types) tag() string           { return "type_list" }
func (*Properties) tag() string      { return "properties" }
func (*Variables) tag() string       { return "variables" }
func (*Functions) tag() string       { return "function_names" }
func (*Function) tag() string        { return "describe_function" }
func (*TopicAssertion) tag() string  { return "assert_topic" }
func (*SchemaAssertion) tag() string { return "assert_schema" }
