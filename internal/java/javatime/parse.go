package javatime

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// fieldSet holds the fields that a text gave.
type fieldSet struct {
	values [fieldCount]int64
	given  uint32
}

func (s *fieldSet) has(fields ...field) bool {
	for _, f := range fields {
		if s.given&(1<<f) == 0 {
			return false
		}
	}
	return true
}

// set reports whether n agrees with what the field already has.
func (s *fieldSet) set(f field, n int64) bool {
	agrees := !s.has(f) || s.values[f] == n
	s.values[f] = n
	s.given |= 1 << f
	return agrees
}

// take removes a field and returns its value.
func (s *fieldSet) take(f field) int64 {
	s.given &^= 1 << f
	return s.values[f]
}

type reader struct {
	fieldSet
	pattern   *Pattern
	rest      string
	zone      *time.Location
	offset    int
	hasOffset bool
}

// Parse reads the whole of text as a formatter that ignores case does, and resolves its fields in the SMART
// style. Where a pattern has a name in full, the short name is read too. Errors do not quote the text.
func (p *Pattern) Parse(text string) (Parsed, error) {
	r := reader{pattern: p, rest: text}
	if !r.section(p.parts) || r.rest != "" {
		return Parsed{}, fmt.Errorf("the text does not fit the pattern at position %d", len(text)-len(r.rest)+1)
	}
	return r.resolve()
}

func (r *reader) section(parts []part) bool {
	for i := range parts {
		if p := &parts[i]; p.pad == 0 && !r.part(p) || p.pad > 0 && !r.padded(p) {
			return false
		}
	}
	return true
}

func (r *reader) padded(p *part) bool {
	whole := r.rest
	if len(whole) < p.pad {
		return false
	}
	r.rest = strings.TrimLeft(whole[:p.pad], " ")
	ok := r.part(p) && r.rest == ""
	r.rest = whole[p.pad-len(r.rest):]
	return ok
}

func (r *reader) word(word string) bool {
	found := hasPrefixFold(r.rest, word)
	if found {
		r.rest = r.rest[len(word):]
	}
	return found
}

func (r *reader) part(p *part) bool {
	switch p.kind {
	case literalPart:
		return r.word(p.text)
	case optionalPart:
		if before := *r; !r.section(p.parts) {
			*r = before
		}
		return true
	case namePart:
		return r.name(p.field, p.names) || p.long && r.name(p.field, namesOf(p.field, 3))
	case offsetPart:
		return r.readOffset(p.layout)
	case gmtOffsetPart:
		return r.word("GMT") && r.gmtOffset(p.long)
	case zoneIDPart, zoneNamePart:
		return p.kind == zoneNamePart && r.zoneName(p.long) || r.zoneID()
	default:
		return r.number(p)
	}
}

func (r *reader) name(f field, names []string) bool {
	for i, name := range names {
		if r.word(name) {
			return r.set(f, fieldRanges[f][0]+int64(i))
		}
	}
	return false
}

func (r *reader) number(p *part) bool {
	rest, negative, positive := r.rest, false, false
	if p.sign != noSign {
		if rest, negative = strings.CutPrefix(rest, "-"); !negative && p.sign == plusIfWide {
			rest, positive = strings.CutPrefix(rest, "+")
		}
	}
	digits := countDigits(rest, p.most+p.reserved)
	if digits < p.least {
		return false
	}
	digits = max(p.least, digits-p.reserved)
	n, err := strconv.ParseInt(rest[:digits], 10, 64)
	switch {
	case err != nil, negative && n == 0, p.sign == plusIfWide && !negative && positive != (digits > p.least):
		return false
	case negative:
		n = -n
	case p.kind == shortYearPart:
		n += 2000
	case p.kind == fractionPart:
		n *= powerOfTen(9 - digits)
	}
	r.rest = rest[digits:]
	return r.set(p.field, n)
}

func (r *reader) setOffset(seconds, length int) bool {
	agrees := !r.hasOffset || r.offset == seconds
	r.offset, r.hasOffset, r.rest = seconds, true, r.rest[length:]
	return agrees
}

func (r *reader) readOffset(layout offsetLayout) bool {
	seconds, length := layout.read(r.rest)
	return length > 0 && r.setOffset(seconds, length)
}

func (r *reader) signed() bool {
	return strings.HasPrefix(r.rest, "+") || strings.HasPrefix(r.rest, "-")
}

func (r *reader) gmtOffset(long bool) bool {
	layout := offsetLayout{colons: true, least: 1, most: 3}
	switch {
	case !r.signed():
		return r.setOffset(0, 0)
	case long:
		return r.readOffset(isoOffset)
	case countDigits(r.rest[1:], 2) == 1:
		seconds, length := layout.read(r.rest[:1] + "0" + r.rest[1:min(len(r.rest), len("+1:00:00"))])
		return length > 0 && r.setOffset(seconds, length-1)
	default:
		return r.readOffset(layout)
	}
}

func (r *reader) zoneName(long bool) bool {
	for _, z := range &namedZones {
		name := z.short
		if long {
			name = z.long
		}
		// UTC and GMT may go on with an offset, and a short name may be the start of an id, as in EST5EDT.
		if name != z.region && hasPrefixFold(r.rest, name) && (long || regionLength(r.rest) == len(name)) {
			r.rest = r.rest[len(name):]
			return r.region(z.region)
		}
	}
	return false
}

func (r *reader) zoneID() bool {
	if !r.signed() {
		for n := min(regionLength(r.rest), maxZoneID); n > len("UTC") && strings.Contains(r.rest[:n], "/"); n-- {
			if r.region(r.rest[:n]) {
				r.rest = r.rest[n:]
				return true
			}
		}
	}
	prefixed := r.word("UTC") || r.word("GMT") || r.word("UT")
	seconds, length := isoOffset.read(r.rest)
	if !prefixed && length == 0 {
		length = regionLength(r.rest)
		found := r.region(r.rest[:length])
		r.rest = r.rest[length:]
		return found
	}
	if r.zone, r.rest = time.UTC, r.rest[length:]; seconds != 0 {
		r.zone = time.FixedZone("", seconds)
	}
	return true
}

// regionLength measures what could be a region's id at the start of s.
func regionLength(s string) int {
	for i := range len(s) {
		if c := s[i]; !isLetter(c) && strings.IndexByte("0123456789/_", c) < 0 && (c != '+' && c != '-' || !strings.Contains(s[:i], "/")) {
			return i
		}
		if i > maxZoneID {
			return i
		}
	}
	return len(s)
}

func (r *reader) region(id string) bool {
	zone, known := r.pattern.zones.Load(id)
	if !known {
		loaded, err := Zone(id)
		if err != nil {
			return false
		}
		zone = loaded
		r.pattern.zones.Store(strings.Clone(id), loaded)
	}
	r.zone = zone.(*time.Location)
	return true
}
