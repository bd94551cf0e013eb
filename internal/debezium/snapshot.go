package debezium

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

// Snapshot is what snapshot.mode and its companions ask for.
type Snapshot struct {
	// Mode is snapshot.mode itself.
	Mode string
	// Initially takes a snapshot if there is no offset, and Always at each start.
	Initially, Always bool
	// WhenLost takes one, instead of failing, if the log no longer holds the stored position.
	WhenLost bool
	// Stream goes on to the log after any snapshot.
	Stream bool
	// Include narrows the captured tables or collections to those to copy.
	Include Filter
	// Delay comes before a snapshot, and StreamDelay after it.
	Delay, StreamDelay time.Duration
	// Threads and FetchSize are 0 unless the config sets them.
	Threads, FetchSize int
}

func declareSnapshot(o *plugin.Options, more map[string]string) Snapshot {
	modes := []string{"initial", "initial_only", "no_data", "always", "when_needed", "configuration_based", "never", "schema_only"}
	given := o.Choice("snapshot.mode", "initial", append(modes, slices.Sorted(maps.Keys(more))...),
		"When to copy existing data: initial (if there is no offset), initial_only (and then stop), no_data (never), always (at each start), "+
			"when_needed (also if the log has lost the offset, which misses the deletes in the gap), or configuration_based. never and schema_only mean no_data.", plugin.Important)
	mode := cmp.Or(more[given], given)
	based := o.Sub("snapshot.mode.configuration.based.")
	configured := Snapshot{
		Always:   based.Bool("snapshot.data", false, "With configuration_based, whether each start copies the data."),
		Stream:   based.Bool("start.stream", false, "With configuration_based, whether changes are streamed."),
		WhenLost: based.Bool("snapshot.on.data.error", false, "With configuration_based, whether to copy the data again if the log has lost the offset."),
	}
	s := Snapshot{Stream: mode != "initial_only", Always: mode == "always", WhenLost: mode == "always" || mode == "when_needed"}
	switch mode {
	case "configuration_based":
		s = configured
		s.Initially = s.Always
	case "never", "schema_only":
		o.Notice("snapshot.mode", "%s is now called no_data", mode)
	case "no_data":
	default:
		s.Initially = true
	}
	s.Mode = given
	s.Include = DeclareList(o, "snapshot.include.collection.list", "Patterns for the full names of the captured tables or collections that a snapshot copies. Empty means all.", false)
	s.Delay = o.Millis("snapshot.delay.ms", 0, "How long to wait before a snapshot.")
	s.StreamDelay = o.Millis("streaming.delay.ms", 0, "How long to wait between a snapshot and the stream.")
	s.Threads = o.Int("snapshot.max.threads", 0, "How many chunks a snapshot reads at once; 0 chooses by the number of cores.", plugin.AtLeast(0), plugin.AtMost(256))
	s.FetchSize = o.Int("snapshot.fetch.size", 0, "How many rows or documents a snapshot fetches at once; 0 adapts it to their size.", plugin.AtLeast(0))
	return s
}

// Needed says whether a start copies data, given whether an offset is stored and whether it shows an unfinished snapshot.
func (s Snapshot) Needed(stored, unfinished bool) (bool, error) {
	if unfinished && !s.Initially && !s.WhenLost {
		return false, plugin.Fatal(errors.New("the stored offset shows an unfinished snapshot, and snapshot.mode allows none: set it to initial, or reset the connector's offsets"))
	}
	return unfinished || s.Always || s.Initially && !stored, nil
}
