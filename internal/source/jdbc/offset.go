package jdbc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// The members of an offset.
const (
	idMember     = "incrementing"
	millisMember = "timestamp"
	nanosMember  = "timestamp_nanos"
)

// offset is Java's offset. Its stamp is an instant, whatever the column holds.
type offset struct {
	stamp   time.Time
	stamped bool
	// id is sqldb.NoID if there is none.
	id int64
	// ahead is the value of aheadMember, or "".
	ahead string
}

func partitionOf(pairs ...string) data.Value {
	values := make([]data.Value, len(pairs))
	for i, text := range pairs {
		values[i] = data.String(text)
	}
	return data.Map(values)
}

// tablePartition has its members in the order of Java's HashMap.
func tablePartition(name string) data.Value { return partitionOf("protocol", "1", "table", name) }

// storedOffset returns where a relation stands, and the partitions to keep up to date.
// One that a Java driver spelled in another way is kept up too: left behind, it would be the lowest for ever.
func storedOffset(stored plugin.Positions, conn sqldb.Conn, r sqldb.Relation) (lowest *offset, partitions []data.Value, err error) {
	partitions = []data.Value{partitionOf("query", "query")}
	if r.Query == "" {
		partitions[0] = tablePartition(r.Table.String())
		for _, name := range conn.OtherNames(r.Table) {
			if other := tablePartition(name); !stored.Offset(other).IsNull() {
				partitions = append(partitions, other)
			}
		}
	}
	candidates := partitions
	if r.Query == "" && len(partitions) == 1 && stored.Offset(partitions[0]).IsNull() {
		candidates = []data.Value{partitionOf("table", r.Table.Name)}
	}
	for _, partition := range candidates {
		if value := stored.Offset(partition); !value.IsNull() {
			o, err := parseOffset(value)
			if err != nil {
				return nil, nil, problemf("", "its stored offset %v: alter or reset it", err)
			}
			if lowest == nil || cmp.Or(o.stamp.Compare(lowest.stamp), cmp.Compare(o.id, lowest.id)) < 0 {
				lowest = &o
			}
		}
	}
	return lowest, partitions, nil
}

func parseOffset(value data.Value) (offset, error) {
	o := offset{id: sqldb.NoID}
	if value.Kind() != data.KindMap {
		return o, errors.New("is not an object")
	}
	nanos := int64(-1)
	for pair := range slices.Chunk(value.Items(), 2) {
		switch name, n := pair[0].Text(), pair[1].Int(); {
		case name == aheadMember && pair[1].Kind() == data.KindString:
			o.ahead = pair[1].Text()
			if _, err := recall(o.ahead); err != nil {
				return o, err
			}
		case !pair[1].Kind().IsInt():
			return o, fmt.Errorf("has a member %q that is not a whole number", name)
		case name == idMember:
			o.id = n
		case name == millisMember:
			o.stamp, o.stamped = time.UnixMilli(n).UTC(), true
		case name != nanosMember:
			return o, fmt.Errorf("has a member %q, but only %s, %s and %s are known", name, idMember, millisMember, nanosMember)
		case n < 0 || n >= 1e9:
			return o, fmt.Errorf("has a %s outside 0 to 999999999", nanosMember)
		default:
			nanos = n
		}
	}
	if o.stamped && nanos >= 0 { // they are the whole fraction of the second
		o.stamp = time.Unix(o.stamp.Unix(), nanos).UTC()
	}
	return o, nil
}

func (o offset) value() data.Value {
	var pairs []data.Value
	if o.stamped {
		pairs = append(pairs, data.String(nanosMember), data.Int64(int64(o.stamp.Nanosecond())))
	}
	if o.id != sqldb.NoID {
		pairs = append(pairs, data.String(idMember), data.Int64(o.id))
	}
	if o.stamped {
		pairs = append(pairs, data.String(millisMember), data.Int64(o.stamp.UnixMilli()))
	}
	if o.ahead != "" {
		pairs = append(pairs, data.String(aheadMember), data.String(o.ahead))
	}
	return data.Map(pairs)
}

// order converts between the offsets and the keys of one relation.
type order struct {
	stamped, numbered bool
	// zone is that of the keys' stamps: UTC if they are instants.
	zone *time.Location
}

func orderOf(keys sqldb.Keys, zone *time.Location) order {
	if !keys.Stamped() || keys.Stamps[0].Zoned {
		zone = time.UTC
	}
	return order{stamped: keys.Stamped(), numbered: keys.ID != nil, zone: zone}
}

// key returns nil for an offset that another mode left, and that says nothing in this one.
func (d order) key(o offset) *sqldb.Key {
	switch {
	case d.stamped && o.stamped && sqldb.IsInfinite(o.stamp):
		return &sqldb.Key{Stamp: o.stamp, ID: o.id}
	case d.stamped && o.stamped:
		return &sqldb.Key{Stamp: sqldb.InstantToWall(o.stamp, d.zone), ID: o.id}
	case !d.stamped && o.id != sqldb.NoID:
		return &sqldb.Key{ID: o.id}
	default:
		return nil
	}
}

// offset is inexact for a wall time that the zone skips: no instant stands for it, so an earlier one must.
func (d order) offset(k sqldb.Key) (o offset, exact bool) {
	o = offset{stamp: k.Stamp, stamped: d.stamped, id: sqldb.NoID}
	if d.numbered {
		o.id = k.ID
	}
	if !d.stamped || sqldb.IsInfinite(k.Stamp) {
		return o, true
	}
	o.stamp = sqldb.WallToInstant(k.Stamp, d.zone)
	skipped := sqldb.InstantToWall(o.stamp, d.zone).Sub(k.Stamp)
	o.stamp = o.stamp.Add(-skipped)
	return o, skipped == 0
}

// CheckPosition implements plugin.PositionChecker.
func (s *source) CheckPosition(p plugin.Position) error {
	if p.Offset.IsNull() {
		return nil
	}
	name, _ := p.Partition.Get("table")
	forms, example := []data.Value{tablePartition(name.Text()), partitionOf("table", name.Text())}, `{"protocol":"1","table":"schema.table"}`
	if s.query != "" {
		forms, example = []data.Value{partitionOf("query", "query")}, `{"query":"query"}`
	}
	if !slices.ContainsFunc(forms, func(form data.Value) bool { return plugin.PartitionID(form) == plugin.PartitionID(p.Partition) }) {
		return errors.New("the partition must be of the form " + example)
	}
	switch o, err := parseOffset(p.Offset); {
	case err != nil:
		return fmt.Errorf("the offset %w", err)
	case !s.stamped && !s.numbered:
		return errors.New("mode bulk has no offsets")
	case s.stamped && !o.stamped:
		return fmt.Errorf("the offset needs a member %q, in epoch milliseconds", millisMember)
	case !s.stamped && o.id == sqldb.NoID:
		return fmt.Errorf("the offset needs a member %q, the last id that was read", idMember)
	default:
		return nil
	}
}
