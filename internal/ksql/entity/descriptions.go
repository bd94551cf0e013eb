package entity

// Source is the result of DESCRIBE.
type Source struct {
	Head
	Description SourceDescription `json:"sourceDescription"`
}

// Sources is the result of DESCRIBE STREAMS and SHOW STREAMS EXTENDED.
type Sources struct {
	Head
	Descriptions []SourceDescription `json:"sourceDescriptions"`
}

// SourceDescription is all that is known of a stream.
type SourceDescription struct {
	Name         string         `json:"name"`
	WindowType   *string        `json:"windowType"`
	ReadQueries  []RunningQuery `json:"readQueries"`
	WriteQueries []RunningQuery `json:"writeQueries"`
	Fields       []Field        `json:"fields"`
	Type         string         `json:"type"`
	Timestamp    string         `json:"timestamp"`
	Statistics   string         `json:"statistics"`
	ErrorStats   string         `json:"errorStats"`
	Extended     bool           `json:"extended"`
	KeyFormat    string         `json:"keyFormat"`
	ValueFormat  string         `json:"valueFormat"`
	Topic        string         `json:"topic"`
	Partitions   int            `json:"partitions"`
	Replication  int            `json:"replication"`
	Statement    string         `json:"statement"`
	Offsets      []GroupOffsets `json:"queryOffsetSummaries"`
	// Constraints are the streams that must be dropped before this one.
	Constraints       []string `json:"sourceConstraints"`
	ClusterStatistics []Stat   `json:"clusterStatistics"`
	ClusterErrorStats []Stat   `json:"clusterErrorStats"`
}

// Stat is a count on one host.
type Stat struct {
	Host      string  `json:"host"`
	Name      string  `json:"name"`
	Value     float64 `json:"value"`
	Timestamp int64   `json:"timestamp"`
}

// GroupOffsets is where a query stands.
type GroupOffsets struct {
	Group  string         `json:"groupId"`
	Topics []TopicOffsets `json:"topicSummaries"`
}

// TopicOffsets is where a query stands in one topic.
type TopicOffsets struct {
	Topic      string             `json:"kafkaTopic"`
	Partitions []PartitionOffsets `json:"offsets"`
}

// PartitionOffsets is where a query stands in one partition.
type PartitionOffsets struct {
	Partition int32 `json:"partition"`
	Start     int64 `json:"logStartOffset"`
	End       int64 `json:"logEndOffset"`
	Position  int64 `json:"consumerOffset"`
}

// Field is a column, or a member of a struct. Type is KEY, HEADER or, for a value, empty.
type Field struct {
	Name      string `json:"name"`
	Schema    Schema `json:"schema"`
	Type      string `json:"type,omitempty"`
	HeaderKey string `json:"headerKey,omitempty"`
}

// Schema is a type. Member is that of an array's items or a map's values. ksqlDB leaves out a map's Key.
type Schema struct {
	Type       string         `json:"type"`
	Fields     *[]Field       `json:"fields"`
	Member     *Schema        `json:"memberSchema"`
	Key        *Schema        `json:"keySchema,omitempty"`
	Parameters map[string]int `json:"parameters,omitempty"`
}

// Explanation is the result of EXPLAIN.
type Explanation struct {
	Head
	Description QueryDescription `json:"queryDescription"`
}

// Explanations is the result of SHOW QUERIES EXTENDED.
type Explanations struct {
	Head
	Descriptions []QueryDescription `json:"queryDescriptions"`
}

// QueryDescription is all that is known of a query.
type QueryDescription struct {
	ID            string            `json:"id"`
	StatementText string            `json:"statementText"`
	WindowType    *string           `json:"windowType"`
	Fields        []Field           `json:"fields"`
	Sources       []string          `json:"sources"`
	Sinks         []string          `json:"sinks"`
	Topology      string            `json:"topology"`
	ExecutionPlan string            `json:"executionPlan"`
	Properties    map[string]string `json:"overriddenProperties"`
	HostStatus    map[string]string `json:"ksqlHostQueryStatus"`
	Type          string            `json:"queryType"`
	Errors        []QueryError      `json:"queryErrors"`
	Tasks         []struct{}        `json:"tasksMetadata"`
	State         string            `json:"state,omitempty"`
	Group         string            `json:"consumerGroupId,omitempty"`
}

// QueryError is why a query does not run.
type QueryError struct {
	Timestamp int64  `json:"timestamp"`
	Message   string `json:"errorMessage"`
	Type      string `json:"type"`
}

func (*Source) tag() string       { return "sourceDescription" }
func (*Sources) tag() string      { return "source_descriptions" }
func (*Explanation) tag() string  { return "queryDescription" }
func (*Explanations) tag() string { return "query_descriptions" }
