package store

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/internal/kafka"
)

// The starts of the config topic's keys. A connector's name follows.
const (
	connectorKey = "connector-"
	targetKey    = "target-state-"
	taskKey      = "task-"
	commitKey    = "commit-"
	fencingKey   = "tasks-fencing-"
	restartKey   = "restart-connector-"
	loggerKey    = "logger-cluster-"
)

// NoRevision is that of a connector that does not exist.
const NoRevision = -1

// maxTasks keeps a damaged record from asking for any amount of memory.
const maxTasks = 100_000

// The values of the config topic. Java passes over the members that start with "millrace.".
type (
	propertiesValue struct {
		Properties map[string]*string `json:"properties"`
		// Replaces makes a connector's record count only if no newer revision came before it.
		Replaces *int64 `json:"millrace.replaces,omitzero"`
		// Restates makes it a copy of that revision, and no new one.
		Restates *int64 `json:"millrace.restates,omitzero"`
	}
	targetValue struct {
		State   string `json:"state"`
		StateV2 string `json:"state.v2,omitzero"`
	}
	commitValue struct {
		Tasks    int    `json:"tasks"`
		Revision *int64 `json:"millrace.revision,omitzero"`
	}
	fencingValue struct {
		Tasks  int    `json:"task-count"`
		Commit *int64 `json:"millrace.commit,omitzero"`
	}
	loggerValue struct {
		Level string `json:"level"`
	}
)

// Restart asks the workers to restart parts of a connector.
type Restart struct {
	IncludeTasks bool `json:"include-tasks"`
	OnlyFailed   bool `json:"only-failed"`
	// Task, if set, restarts that task and nothing else.
	Task *int `json:"millrace.task,omitzero"`
}

// SharedConnector is a connector as the config topic has it. Nobody changes its maps and slices.
type SharedConnector struct {
	// Config is nil if there is no such connector.
	Config map[string]string
	// Revision is the offset at which Config was first written.
	Revision int64
	// Target is RUNNING, PAUSED or STOPPED.
	Target string
	// Tasks are the committed task configs, and Commit is the offset of their commit record.
	Tasks  []map[string]string
	Commit int64
	// Fenced says that the producers of all earlier task configs have been fenced.
	Fenced bool
	// MostTasks is how many tasks the connector has ever had at once.
	MostTasks int

	// Compaction keeps the last record of each key. These say that it would leave another Config, or other
	// Tasks or fencing, so that workers which start later would disagree. Writing them again mends that.
	ConfigUnsettled, TasksUnsettled bool

	plannedFor *int64
	lastRecord int64 // of the connector's own key
}

// Planned reports whether Millrace made Tasks from Config. Those that Java made, or that are older, are not run.
func (c SharedConnector) Planned() bool {
	return c.Config != nil && c.plannedFor != nil && *c.plannedFor == c.Revision
}

// ConfigListener hears of the config topic's records, on one goroutine. It must not block.
type ConfigListener struct {
	Changed func(connector string)
	// These two hear only of what was asked for after [ConfigTopic.Live].
	Restart func(connector string, r Restart)
	Level   func(logger, level string)
}

// ConfigTopic holds a cluster's connectors and task configs, in Connect's format.
type ConfigTopic struct {
	*kafka.Log
	listener ConfigListener

	mu         sync.Mutex
	connectors map[string]SharedConnector
	pending    map[string]map[int]map[string]string // task configs that wait for their commit
	outrun     map[int64]bool                       // the offsets of the records that did not count
	next       int64
	live       bool
}

// OpenConfigTopic starts to follow the topic.
func OpenConfigTopic(settings *kafka.Settings, log *slog.Logger, topic string) (t *ConfigTopic, err error) {
	t = &ConfigTopic{connectors: map[string]SharedConnector{}, pending: map[string]map[int]map[string]string{}, outrun: map[int64]bool{}}
	t.Log, err = follow(settings, log, topic, t.apply)
	return t, err
}

// Live has the listener hear of every later record.
func (t *ConfigTopic) Live(listener ConfigListener) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.listener, t.live = listener, true
}

// Get returns a connector.
func (t *ConfigTopic) Get(name string) SharedConnector {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.get(name)
}

func (t *ConfigTopic) get(name string) SharedConnector {
	if c, known := t.connectors[name]; known {
		return c
	}
	return SharedConnector{Revision: NoRevision, Commit: -1, Target: "RUNNING"}
}

// All returns the connectors as they are once the records before an offset are applied.
func (t *ConfigTopic) All() (connectors map[string]SharedConnector, offset int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	connectors = maps.Clone(t.connectors)
	maps.DeleteFunc(connectors, func(_ string, c SharedConnector) bool { return c.Config == nil })
	return connectors, t.next
}

func (t *ConfigTopic) apply(r *kgo.Record) error {
	t.mu.Lock()
	t.next = r.Offset + 1
	tell, err := t.read(r)
	live := t.live
	t.mu.Unlock()
	if live && tell != nil && err == nil {
		tell()
	}
	return err
}

// read applies a record, and returns what to tell the listener.
func (t *ConfigTopic) read(r *kgo.Record) (tell func(), err error) {
	key := string(r.Key)
	if name, ok := strings.CutPrefix(key, restartKey); ok {
		restart, err := readValue[Restart](r)
		return func() { t.listener.Restart(name, *cmp.Or(restart, &Restart{})) }, err
	}
	if name, ok := strings.CutPrefix(key, loggerKey); ok {
		value, err := readValue[loggerValue](r)
		return func() { t.listener.Level(name, cmp.Or(value, &loggerValue{}).Level) }, err
	}
	if rest, ok := strings.CutPrefix(key, taskKey); ok {
		name, err := t.readTask(rest, r)
		return func() { t.listener.Changed(name) }, err
	}
	for prefix, read := range map[string]func(string, *SharedConnector, *kgo.Record) error{
		connectorKey: t.readConnector, targetKey: readTarget, commitKey: t.readCommit, fencingKey: readFencing,
	} {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			c := t.get(name)
			if err = read(name, &c, r); err == nil {
				t.connectors[name] = c
			}
			return func() { t.listener.Changed(name) }, err
		}
	}
	if key != "session-key" { // with which Java's workers sign their calls to each other
		err = errors.New("its key is of no kind that Connect writes")
	}
	return nil, err
}

func readProperties(r *kgo.Record) (config map[string]string, value *propertiesValue, err error) {
	if value, err = readValue[propertiesValue](r); value == nil {
		return nil, &propertiesValue{}, err
	}
	if value.Properties == nil {
		return nil, nil, errors.New("its value has no properties")
	}
	config = map[string]string{}
	for key, text := range value.Properties {
		if text != nil {
			config[key] = *text
		}
	}
	return config, value, nil
}

func (t *ConfigTopic) readConnector(_ string, c *SharedConnector, r *kgo.Record) error {
	config, value, err := readProperties(r)
	if err != nil {
		return err
	}
	// A new config may follow a deletion, but a copy must not undo one.
	c.lastRecord, c.ConfigUnsettled = r.Offset, value.Replaces != nil && c.Revision > *value.Replaces && (c.Config != nil || value.Restates != nil)
	if c.ConfigUnsettled {
		t.outrun[r.Offset] = true
	} else {
		c.Config, c.Revision = config, *cmp.Or(value.Restates, &r.Offset)
	}
	return nil
}

func readTarget(_ string, c *SharedConnector, r *kgo.Record) error {
	value, err := readValue[targetValue](r)
	value = cmp.Or(value, &targetValue{State: "STARTED"})
	c.Target = map[string]string{"STARTED": "RUNNING", "PAUSED": "PAUSED", "STOPPED": "STOPPED"}[cmp.Or(value.StateV2, value.State)]
	if c.Target == "" {
		return errors.New("it names an unknown state")
	}
	return err
}

func (t *ConfigTopic) readTask(nameAndNumber string, r *kgo.Record) (name string, err error) {
	cut := strings.LastIndexByte(nameAndNumber, '-')
	number, err := strconv.Atoi(nameAndNumber[cut+1:])
	if cut < 0 || err != nil || number >= maxTasks {
		return "", errors.New("its key has no task number")
	}
	name = nameAndNumber[:cut]
	config, _, err := readProperties(r)
	if t.pending[name] == nil {
		t.pending[name] = map[int]map[string]string{}
	}
	t.pending[name][number] = config
	c := t.get(name)
	c.MostTasks, c.TasksUnsettled = max(c.MostTasks, number+1), true
	t.connectors[name] = c
	return name, err
}

func (t *ConfigTopic) readCommit(name string, c *SharedConnector, r *kgo.Record) error {
	value, err := readValue[commitValue](r)
	value = cmp.Or(value, &commitValue{})
	if err != nil || value.Tasks < 0 || value.Tasks > maxTasks {
		return cmp.Or(err, errors.New("its count of tasks is out of range"))
	}
	c.Tasks, c.plannedFor, c.Commit, c.Fenced = make([]map[string]string, value.Tasks), value.Revision, r.Offset, false
	for i := range c.Tasks {
		c.Tasks[i] = t.pending[name][i]
	}
	// Compaction can leave a commit without all of its tasks, if a later set was never committed.
	if slices.ContainsFunc(c.Tasks, func(config map[string]string) bool { return config == nil }) {
		c.Tasks, c.plannedFor = nil, nil
	}
	c.TasksUnsettled = false
	delete(t.pending, name)
	return nil
}

func readFencing(_ string, c *SharedConnector, r *kgo.Record) error {
	value, err := readValue[fencingValue](r)
	if value != nil {
		// A worker that was slow may write its record after a newer commit, of which it says nothing.
		late := value.Commit != nil && *value.Commit != c.Commit
		c.Fenced, c.TasksUnsettled = c.Fenced || !late, c.TasksUnsettled || late && c.Fenced
		c.MostTasks = max(c.MostTasks, min(value.Tasks, maxTasks))
	}
	return err
}
