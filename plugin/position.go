package plugin

import (
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
)

// Position is Connect's source offset: how far one partition of a source has been read.
// Both parts are flat maps from strings to primitives. Once stored, integers come back as int64.
type Position struct {
	// Partition may be null. Java finds a position by the bytes of this map, so
	// its members go in the order that the Java connector's map gives.
	Partition data.Value
	// Offset is null to forget the position.
	Offset data.Value
}

// PartitionID is equal for partitions with the same members, in any order and of any integer width.
func PartitionID(partition data.Value) string {
	pairs := partition.Items()
	members := make([]string, 0, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		value := pair[1]
		if value.Kind().IsInt() {
			value = data.Int64(value.Int())
		}
		members = append(members, string(value.AppendIdentity(pair[0].AppendIdentity(nil))))
	}
	slices.Sort(members)
	return partition.Kind().String() + strings.Join(members, "")
}

// Positions are a connector's stored positions, by [PartitionID].
type Positions map[string]Position

// Offset returns the offset stored for a partition, or null.
func (p Positions) Offset(partition data.Value) data.Value { return p[PartitionID(partition)].Offset }

// PositionChecker is a Source that can tell whether it could resume from a
// position, so that one which an operator types is refused before it is stored.
type PositionChecker interface {
	CheckPosition(p Position) error
}
