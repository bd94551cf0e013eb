package couchbase

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

// position is how far a vBucket is handled. Always snapStart <= seqno <= snapEnd, or Java could not resume from it.
type position struct {
	// uuid names the branch of the vBucket's history.
	uuid               uint64
	seqno              uint64
	snapStart, snapEnd uint64
	manifest           uint64
}

// grownStart replaces the 0 at the start of a first snapshot that has grown on being resumed.
// A 0 says that nothing published was deleted within the snapshot, which then no longer holds.
const grownStart = 1

// at returns the position between two snapshots at seqno.
func (p position) at(seqno uint64) position {
	p.seqno, p.snapStart, p.snapEnd = seqno, seqno, seqno
	return p
}

// withinSnapshot reports whether only a part of the snapshot is handled.
func (p position) withinSnapshot() bool { return p.snapStart < p.seqno && p.seqno < p.snapEnd }

const (
	seqnoMember     = "bySeqno"
	uuidMember      = "vbuuid"
	snapStartMember = "snapshotStartSeqno"
	snapEndMember   = "snapshotEndSeqno"
	manifestMember  = "collectionsManifestUid"
)

// offset has Java's signed numbers.
func (p position) offset() data.Value {
	return data.Map([]data.Value{
		data.String(seqnoMember), data.Int64(int64(p.seqno)),
		data.String(uuidMember), data.Int64(int64(p.uuid)),
		data.String(snapStartMember), data.Int64(int64(p.snapStart)),
		data.String(snapEndMember), data.Int64(int64(p.snapEnd)),
		data.String(manifestMember), data.Int64(int64(p.manifest)),
	})
}

// parseOffset also reads the offsets of older releases, which lack all but the seqno.
func parseOffset(offset data.Value) (p position, err error) {
	member := func(name string, absent uint64) uint64 {
		value, found := offset.Get(name)
		if !found {
			return absent
		}
		if !value.Kind().IsInt() || value.Int() < 0 && name != uuidMember {
			err = fmt.Errorf("the offset's %s must be a whole number of 64 bits", name)
		}
		return uint64(value.Int())
	}
	if _, found := offset.Get(seqnoMember); !found {
		return p, errors.New("the offset has no " + seqnoMember)
	}
	p.seqno, p.uuid, p.manifest = member(seqnoMember, 0), member(uuidMember, 0), member(manifestMember, 0)
	p.snapStart, p.snapEnd = member(snapStartMember, p.seqno), member(snapEndMember, p.seqno)
	if err == nil && (p.seqno < p.snapStart || p.seqno > p.snapEnd) {
		err = fmt.Errorf("the offset's %s must lie from %s to %s", seqnoMember, snapStartMember, snapEndMember)
	}
	return p, err
}

// partition has its members in the order of Java's HashMap.
func (s *source) partition(id uint16) data.Value {
	pairs := []data.Value{data.String("bucket"), data.String(s.cluster.bucket)}
	if s.nameInOffsets {
		pairs = append(pairs, data.String("connector"), data.String(s.name))
	}
	return data.Map(append(pairs, data.String("partition"), data.String(strconv.Itoa(int(id)))))
}

// CheckPosition implements plugin.PositionChecker. Any position may be forgotten, such as one of an earlier bucket.
func (s *source) CheckPosition(p plugin.Position) error {
	if p.Offset.IsNull() {
		return nil
	}
	number, _ := p.Partition.Get("partition")
	id, _ := strconv.ParseUint(number.Text(), 10, 16)
	if want := s.partition(uint16(id)); plugin.PartitionID(want) != plugin.PartitionID(p.Partition) {
		return fmt.Errorf("the partition must be like %v, with the vBucket's number as a string", want)
	}
	_, err := parseOffset(p.Offset)
	return err
}
