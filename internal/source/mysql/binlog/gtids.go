package binlog

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// GTIDSet is a set of transactions, as sorted spans that do not touch. Nil is the empty set.
type GTIDSet []span

type span struct {
	source      Source
	first, last int64
}

func compareSources(a, b Source) int {
	return cmp.Or(bytes.Compare(a.Server[:], b.Server[:]), strings.Compare(a.Tag, b.Tag))
}

// ParseGTIDSet reads a set as the server writes it.
func ParseGTIDSet(text string) (GTIDSet, error) {
	var set GTIDSet
	for part := range strings.SplitSeq(text, ",") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		items := strings.Split(part, ":")
		server, err := uuid.Parse(items[0])
		source := Source{Server: server}
		for _, item := range items[1:] {
			if item != "" && (item[0] < '0' || item[0] > '9') {
				source.Tag = strings.ToLower(item)
				continue
			}
			from, to, _ := strings.Cut(item, "-")
			first, errFirst := strconv.ParseInt(from, 10, 64)
			last, errLast := strconv.ParseInt(cmp.Or(to, from), 10, 64)
			if err = cmp.Or(err, errFirst, errLast); first < 1 || last < first {
				err = strconv.ErrRange
			}
			set = append(set, span{source, first, last})
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not a GTID set such as 3e11fa47-71ca-11e1-9e33-c80aa9429562:1-23", part)
		}
	}
	return set.tidy(), nil
}

func (s GTIDSet) tidy() GTIDSet {
	slices.SortFunc(s, func(a, b span) int { return cmp.Or(compareSources(a.source, b.source), cmp.Compare(a.first, b.first)) })
	merged := s[:0]
	for _, next := range s {
		if n := len(merged) - 1; n >= 0 && merged[n].source == next.source && next.first-1 <= merged[n].last {
			merged[n].last = max(merged[n].last, next.last)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// Add adds a transaction, in place.
func (s *GTIDSet) Add(g GTID) {
	set := *s
	for i := range set {
		apart := i+1 == len(set) || set[i+1].source != g.Source || set[i+1].first > g.Number+1
		if set[i].last == g.Number-1 && set[i].source == g.Source && apart {
			set[i].last++
			return
		}
	}
	*s = append(set, span{g.Source, g.Number, g.Number}).tidy()
}

// Union returns a new set.
func (s GTIDSet) Union(other GTIDSet) GTIDSet { return slices.Concat(s, other).tidy() }

// Minus returns what other lacks of s.
func (s GTIDSet) Minus(other GTIDSet) (left GTIDSet) {
next:
	for _, own := range s {
		for _, cut := range other {
			if cut.source != own.source || cut.last < own.first || cut.first > own.last {
				continue
			}
			if cut.first > own.first {
				left = append(left, span{own.source, own.first, cut.first - 1})
			}
			if cut.last >= own.last {
				continue next
			}
			own.first = cut.last + 1
		}
		left = append(left, own)
	}
	return left
}

// Within reports whether other holds all of s.
func (s GTIDSet) Within(other GTIDSet) bool { return len(s.Minus(other)) == 0 }

// From returns the part of s whose servers pass a test.
func (s GTIDSet) From(test func(server uuid.UUID) bool) GTIDSet {
	return slices.DeleteFunc(slices.Clone(s), func(own span) bool { return !test(own.source.Server) })
}

// String writes the set as the server does, less its line breaks.
func (s GTIDSet) String() string {
	var text []byte
	for i, own := range s {
		if i == 0 || s[i-1].source.Server != own.source.Server {
			if i > 0 {
				text = append(text, ',')
			}
			text = append(text, own.source.String()...)
		} else if s[i-1].source != own.source {
			text = append(append(text, ':'), own.source.Tag...)
		}
		// Debezium's reader wants both ends even of one transaction.
		text = strconv.AppendInt(append(text, ':'), own.first, 10)
		text = strconv.AppendInt(append(text, '-'), own.last, 10)
	}
	return string(text)
}

// The count of sources has this in its first and last byte if they have tags.
const taggedFormat = 1

func (s GTIDSet) encode() []byte {
	tagged := slices.ContainsFunc(s, func(own span) bool { return own.source.Tag != "" })
	out, sources := make([]byte, 8), uint64(0)
	for rest := s; len(rest) > 0; sources++ {
		source, n := rest[0].source, 1
		for n < len(rest) && rest[n].source == source {
			n++
		}
		if out = append(out, source.Server[:]...); tagged {
			out = append(append(out, byte(len(source.Tag)<<1)), source.Tag...)
		}
		out = binary.LittleEndian.AppendUint64(out, uint64(n))
		for _, own := range rest[:n] {
			out = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(out, uint64(own.first)), uint64(own.last)+1)
		}
		rest = rest[n:]
	}
	if tagged {
		sources = taggedFormat<<56 | sources<<8 | taggedFormat
	}
	binary.LittleEndian.PutUint64(out, sources)
	return out
}

// Previous reads a PreviousGTIDs event: the transactions of all earlier files.
func (e *Event) Previous() (set GTIDSet, err error) {
	c := cursor{rest: e.Body}
	sources := c.uint(8)
	tagged := sources>>56 == taggedFormat
	if tagged {
		sources = sources << 8 >> 16
	}
	for ; sources > 0 && !c.short; sources-- {
		var source Source
		if copy(source.Server[:], c.bytes(16)); tagged {
			source.Tag = string(c.bytes(int(c.varying())))
		}
		for spans := c.uint(8); spans > 0 && !c.short; spans-- {
			set = append(set, span{source, int64(c.uint(8)), int64(c.uint(8) - 1)})
		}
	}
	return set.tidy(), c.err()
}

// MarshalText implements encoding.TextMarshaler.
func (s GTIDSet) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *GTIDSet) UnmarshalText(text []byte) (err error) {
	*s, err = ParseGTIDSet(string(text))
	return err
}
