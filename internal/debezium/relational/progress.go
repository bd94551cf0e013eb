package relational

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
)

// The members of an offset that concern copies. Java ignores ours, and drops them when it writes an offset.
const (
	snapshotKey  = "snapshot"
	completedKey = "snapshot_completed"
	// filtersKey holds the filters whose tables the topics have.
	filtersKey = "millrace_filters"
	// doneKey holds the tables that an unfinished copy need not read, and progressKey the rest of its state.
	doneKey     = "millrace_snapshot_done"
	progressKey = "millrace_snapshot"
)

// formatPrefix starts each of our members. One of another format counts as absent.
const formatPrefix = "1:"

func isCopyKey(key string) bool {
	return slices.Contains([]string{snapshotKey, completedKey, filtersKey, doneKey, progressKey}, key)
}

// copyState says what the topics have of the tables.
type copyState struct {
	// copying says that a copy is unfinished, and resumable that its progress is known.
	copying, resumable bool
	// tables are those captured, in the order of a copy.
	tables []TableID
	done   map[tableDigest]bool
	progress
	// earlier are the filters of the stored offset, if it has them.
	earlier *selection
	// filtersText and doneText are the members of the offset, which seldom change.
	filtersText, doneText string
}

// progress is the state of a copy within a table.
type progress struct {
	// Digest is that of the table, its key and its statement. Ranges are worthless under another.
	Digest string `json:"digest,omitempty"`
	// Ranges are what is left of the table.
	Ranges []*keyRange `json:"ranges,omitempty"`
	// Selects are the statements that a signal gave, by table.
	Selects map[string]string `json:"selects,omitempty"`
}

// keyRange holds the rows above one key and up to another. Nil is no bound.
type keyRange struct {
	After   Key `json:"after,omitempty"`
	Through Key `json:"through,omitempty"`
}

// tableDigest stands for a table's name, so that thousands fit in an offset.
type tableDigest [8]byte

func digestOf(id TableID) tableDigest {
	sum := sha256.Sum256([]byte(id.Namespace + "\x00" + id.Name))
	return tableDigest(sum[:len(tableDigest{})])
}

func ownMember(offset data.Value, key string) (text string, found bool) {
	value, _ := offset.Get(key)
	return strings.CutPrefix(value.Text(), formatPrefix)
}

func isTrue(v data.Value) bool { return v.Bool() || v.Text() == "true" }

// loadCopy takes what it cannot read for an unfinished copy without progress, since copying again is safe.
func (c *copyState) loadCopy(offset data.Value) {
	kind, _ := offset.Get(snapshotKey)
	completed, _ := offset.Get(completedKey)
	last, _ := offset.Get("last_snapshot_record")
	c.copying = (isTrue(kind) || kind.Text() == "INITIAL") && !isTrue(completed) && !isTrue(last)
	if text, found := ownMember(offset, filtersKey); found {
		c.earlier = decodeSelection(text)
	}

	c.done = map[tableDigest]bool{}
	text, hasDone := ownMember(offset, doneKey)
	digests, err := base64.StdEncoding.DecodeString(text)
	text, _ = ownMember(offset, progressKey)
	c.resumable = c.copying && hasDone && err == nil && len(digests)%len(tableDigest{}) == 0 &&
		json.Unmarshal([]byte(text), &c.progress) == nil && !slices.Contains(c.Ranges, nil)
	if !c.resumable {
		c.progress = progress{}
		return
	}
	for digest := range slices.Chunk(digests, len(tableDigest{})) {
		c.done[tableDigest(digest)] = true
	}
}

func (c *copyState) setDone(id TableID, done bool) {
	if c.doneText = ""; done {
		c.done[digestOf(id)] = true
	} else {
		delete(c.done, digestOf(id))
	}
}

// appendCopy adds to an offset. Java takes an unfinished copy of any kind for a first snapshot, and does it again.
func (c *copyState) appendCopy(members []data.Value) []data.Value {
	if c.filtersText != "" {
		members = append(members, data.String(filtersKey), data.String(c.filtersText))
	}
	if !c.copying {
		return members
	}
	if c.doneText == "" {
		var digests []byte
		for digest := range maps.Keys(c.done) {
			digests = append(digests, digest[:]...)
		}
		c.doneText = formatPrefix + base64.StdEncoding.EncodeToString(digests)
	}
	state, _ := json.Marshal(c.progress) // It holds only strings.
	return append(members, data.String(snapshotKey), data.String("INITIAL"), data.String(completedKey), data.Bool(false),
		data.String(doneKey), data.String(c.doneText), data.String(progressKey), data.String(formatPrefix+string(state)))
}

// encode compresses the filters, since an include list may name thousands of tables.
func (s selection) encode() string {
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.DefaultCompression) // The level is valid, and a buffer takes any write.
	_ = json.NewEncoder(w).Encode(s)
	_ = w.Close()
	return formatPrefix + base64.StdEncoding.EncodeToString(packed.Bytes())
}

func decodeSelection(text string) *selection {
	const maxBytes = 16 << 20
	var s selection
	packed := base64.NewDecoder(base64.StdEncoding, strings.NewReader(text))
	if json.NewDecoder(io.LimitReader(flate.NewReader(packed), maxBytes)).Decode(&s) != nil {
		return nil
	}
	for _, f := range []*debezium.Filter{&s.Namespaces, &s.Tables} {
		var err error
		if *f, err = debezium.NewFilter(f.Patterns, f.Excludes); err != nil {
			return nil
		}
	}
	return &s
}
