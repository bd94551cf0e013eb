package mysql

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/internal/source/mysql/binlog"
	"github.com/millrace-cdc/millrace/plugin"
)

// The members of an offset. Java ignores the last two, and drops them when it writes one.
const (
	keySeconds  = "ts_sec"
	keyFile     = "file"
	keyPos      = "pos"
	keyGTIDs    = "gtids"
	keyRow      = "row"
	keyServerID = "server_id"
	keyEvent    = "event"
	keyServer   = "millrace_server"
	keyXA       = "millrace_xa"
)

// place is a byte in one server's log.
type place struct {
	File string `json:"file"`
	Pos  int64  `json:"pos"`
}

func (p place) String() string { return p.File + ":" + strconv.FormatInt(p.Pos, 10) }

// compare orders files by their numbers, which outgrow six digits.
func (p place) compare(q place) int {
	if p.File == q.File {
		return cmp.Compare(p.Pos, q.Pos)
	}
	serial := func(file string) int64 { return number(file[strings.LastIndexByte(file, '.')+1:]) }
	return cmp.Compare(serial(p.File), serial(q.File))
}

// position is a point between two transactions, and how much of the next one is done.
type position struct {
	place
	GTIDs binlog.GTIDSet `json:"gtids,omitempty"`
	// Event is how many events are done, counted from the BEGIN, and Row how many rows of the next.
	Event int `json:"event,omitempty"`
	Row   int `json:"row,omitempty"`
}

// offset is what is stored of the stream.
type offset struct {
	position
	// Server is the UUID of the server that the place is of. It is empty if Java wrote the offset.
	Server            string
	ServerID, Seconds int64
	// prepared are the XA transactions that wait for their outcome, oldest first.
	prepared []preparedAt
	// inXA says that Event and Row count in an XA transaction.
	inXA bool
	// unfinished marks an offset of a snapshot.
	unfinished bool
}

// preparedAt is an XA transaction and the point before it.
type preparedAt struct {
	XID    string   `json:"xid"`
	Before position `json:"before"`
}

// xaState is the member keyXA.
type xaState struct {
	At       position     `json:"at"`
	Prepared []preparedAt `json:"prepared,omitempty"`
}

const xaFormat = "1:"

// members returns the keys and values to store.
//
// Java publishes XA rows when they are prepared, and would never return for them. So while one
// waits, Java's members stay before it, and the true position goes into a member of our own.
func (o *offset) members() []data.Value {
	shown := o.position
	if len(o.prepared) > 0 {
		shown = o.prepared[0].Before
	} else if o.inXA {
		shown.Event, shown.Row = 0, 0
	}
	members := make([]data.Value, 0, 18)
	add := func(key string, value data.Value, present bool) {
		if present {
			members = append(members, data.String(key), value)
		}
	}
	add(keySeconds, data.Int64(o.Seconds), o.Seconds != 0)
	add(keyFile, data.String(shown.File), true)
	add(keyPos, data.Int64(shown.Pos), true)
	add(keyGTIDs, data.String(shown.GTIDs.String()), len(shown.GTIDs) > 0)
	add(keyRow, data.Int64(int64(shown.Row)), shown.Row != 0)
	add(keyServerID, data.Int64(o.ServerID), o.ServerID != 0)
	add(keyEvent, data.Int64(int64(shown.Event)), shown.Event != 0)
	add(keyServer, data.String(o.Server), o.Server != "")
	if len(o.prepared) > 0 || o.inXA {
		state, _ := json.Marshal(xaState{o.position, o.prepared}) // it holds only strings and numbers
		add(keyXA, data.String(xaFormat+string(state)), true)
	}
	return members
}

// readOffset reads an offset, or the position of a record of the schema history.
func readOffset(members data.Value) (o offset, err error) {
	text := func(key string) string {
		v, _ := members.Get(key)
		return v.Text()
	}
	integer := func(key string) int64 {
		v, _ := members.Get(key)
		n := v.Int()
		if !v.IsNull() && !v.Kind().IsInt() {
			var wrong error
			if n, wrong = strconv.ParseInt(v.Text(), 10, 64); wrong != nil {
				n = -1
			}
		}
		if n < 0 {
			err = fmt.Errorf("the offset's %s is not a whole number from 0 up", key)
		}
		return n
	}
	o = offset{Server: text(keyServer), ServerID: integer(keyServerID), Seconds: integer(keySeconds)}
	o.position = position{place: place{text(keyFile), integer(keyPos)}, Event: int(integer(keyEvent)), Row: int(integer(keyRow))}
	snapshot, _ := members.Get("snapshot")
	completed, _ := members.Get("snapshot_completed")
	o.unfinished = (snapshot.Bool() || snapshot.Text() == "true" || snapshot.Text() == "INITIAL") && !completed.Bool()
	if err != nil {
		return o, err
	}
	if o.GTIDs, err = binlog.ParseGTIDSet(text(keyGTIDs)); err != nil {
		return o, fmt.Errorf("the offset's gtids: %w", err)
	}
	if o.File == "" && len(o.GTIDs) == 0 {
		return o, errors.New(`the offset must have "file" and "pos", or "gtids"`)
	}
	// Without it, the members that Java reads repeat records and lose none.
	var state xaState
	if encoded, ok := strings.CutPrefix(text(keyXA), xaFormat); ok && json.Unmarshal([]byte(encoded), &state) == nil {
		o.position, o.prepared, o.inXA = state.At, state.Prepared, state.At.Event > 0
	}
	return o, nil
}

// gap says why the server cannot go on from an offset.
type gap string

func (g gap) Error() string {
	return string(g) + ". To copy the tables again, which misses the deletes in the gap, set snapshot.mode=when_needed, or " + relational.ResetOffsets
}

// verify makes sure that the server has every change after an offset, and completes the offset's GTIDs.
func (t *task) verify(c *conn, o *offset) error {
	files, err := c.logFiles()
	if err != nil {
		return err
	}
	kept := slices.ContainsFunc(files, func(end place) bool { return end.File == o.File && o.Pos <= end.Pos })
	if t.facts.gtids && len(o.GTIDs) > 0 {
		return t.verifyGTIDs(c, o, kept && (o.Server == t.facts.uuid || o.Server == "" && o.ServerID == t.facts.id))
	}
	elsewhere := o.Server != "" && o.Server != t.facts.uuid
	if o.Server == "" && o.ServerID != 0 && o.ServerID != t.facts.id {
		// Java stores the id of the server that first made the change, which on a replica is another.
		replica, err := c.isReplica()
		if elsewhere = !replica; err != nil {
			return err
		}
	}
	switch {
	case elsewhere:
		return gap(fmt.Sprintf("the offset %s is of another server than %s, where it means nothing: connect to that server, and use gtid_mode=ON to follow a failover", o.place, c))
	case !kept:
		return gap(fmt.Sprintf("the binary log of %s no longer holds the offset %s: raise binlog_expire_logs_seconds", c, o.place))
	}
	return nil
}

// verifyGTIDs takes placeKept to say that the offset's own file is still on this server.
func (t *task) verifyGTIDs(c *conn, o *offset, placeKept bool) error {
	purged, err := c.gtidSet("gtid_purged")
	if err != nil {
		return err
	}
	// The server keeps its files in order, so what it has purged came before one that it has.
	if lost := purged.Minus(o.GTIDs).From(t.gtids.wanted); len(lost) > 0 && !placeKept {
		return gap(fmt.Sprintf("%s has purged the transactions %s, which follow the offset: raise binlog_expire_logs_seconds", c, lost))
	}
	executed, err := c.gtidSet("gtid_executed")
	if err != nil {
		return err
	}
	known := o.GTIDs.From(t.gtids.wanted)
	if lacking := known.Minus(executed); len(lacking) > 0 {
		own := lacking.From(func(server uuid.UUID) bool { return server.String() == t.facts.uuid })
		replica, err := c.isReplica()
		if err != nil {
			return err
		}
		// The log is ahead of gtid_executed while a commit is under way.
		if len(own) > 0 && placeKept || len(own) == 0 && replica {
			return plugin.Outage(fmt.Errorf("%s does not have the transactions %s yet, which the offset is past", c, lacking))
		}
		return gap(fmt.Sprintf("%s lacks the transactions %s, which the offset is past: it is another server, or has lost them", c, lacking))
	}
	if o.GTIDs = o.GTIDs.Union(purged); !placeKept { // another server may cut the transaction into other events
		o.Event, o.Row, o.Server = 0, 0, ""
		t.capture.ForgetTransaction()
	}
	return nil
}
