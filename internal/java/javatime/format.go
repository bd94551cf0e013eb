package javatime

import (
	"errors"
	"slices"
	"strconv"
	"time"
)

// Content says what a value has for a pattern to show.
type Content uint8

// A LocalDate has a date, a LocalTime a time, and a ZonedDateTime everything.
const (
	HasDate Content = 1 << iota
	HasTime
	hasZone
	HasAll = HasDate | HasTime | hasZone
)

var (
	errAbsent  = errors.New("the pattern asks for a field that this type of value does not have")
	errTooWide = errors.New("a field is wider than its padding")
)

// Append appends t, in its location, as DateTimeFormatter.format does.
func (p *Pattern) Append(dst []byte, t time.Time, has Content) ([]byte, error) {
	_, offset := t.Zone()
	clock := t.Unix() + int64(offset)
	seconds := floorMod(clock, secondsPerDay)
	w := writer{momentOf((clock-seconds)/secondsPerDay, seconds*1e9+int64(t.Nanosecond())), t, offset, has}
	return w.section(dst, p.parts)
}

type writer struct {
	moment
	t      time.Time
	offset int
	has    Content
}

func (p *part) needs() Content {
	switch {
	case p.kind == literalPart || p.kind == optionalPart:
		return 0
	case p.kind >= offsetPart:
		return hasZone
	case p.field >= halfDay:
		return HasTime
	default:
		return HasDate
	}
}

func (w *writer) section(dst []byte, parts []part) ([]byte, error) {
	for i := range parts {
		p, start := &parts[i], len(dst)
		switch {
		case p.kind == literalPart:
			dst = append(dst, p.text...)
		case p.kind == optionalPart:
			longer, err := w.section(dst, p.parts)
			if err == nil {
				dst = longer
			} else if !errors.Is(err, errAbsent) {
				return nil, err
			}
		case w.has&p.needs() == 0:
			return nil, errAbsent
		default:
			dst = w.field(dst, p)
		}
		if p.pad > 0 {
			if len(dst)-start > p.pad {
				return nil, errTooWide
			}
			dst = slices.Insert(dst, start, slices.Repeat([]byte{' '}, p.pad-(len(dst)-start))...)
		}
	}
	return dst, nil
}

func (w *writer) field(dst []byte, p *part) []byte {
	switch p.kind {
	case numberPart:
		n := w.get(p.field)
		if n < 0 {
			dst = append(dst, '-')
		} else if p.sign == plusIfWide && p.least < maxDigits && n >= powerOfTen(p.least) {
			dst = append(dst, '+')
		}
		return appendPadded(dst, max(n, -n), p.least)
	case shortYearPart:
		n := w.get(p.field)
		return appendPadded(dst, max(n, -n)%100, 2)
	case fractionPart:
		return appendPadded(dst, w.get(nano)/powerOfTen(9-p.least), p.least)
	case namePart:
		return append(dst, p.names[w.get(p.field)-fieldRanges[p.field][0]]...)
	case offsetPart:
		return p.layout.append(dst, w.offset)
	case gmtOffsetPart:
		return appendGMTOffset(dst, w.offset, p.long)
	case zoneIDPart:
		return append(dst, w.t.Location().String()...)
	default:
		return appendZoneName(dst, w.t, p.long)
	}
}

func appendGMTOffset(dst []byte, offset int, long bool) []byte {
	dst = append(dst, "GMT"...)
	switch hours := len(dst) + 1; {
	case offset == 0:
		return dst
	case long:
		return isoOffset.append(dst, offset)
	default:
		if dst = (offsetLayout{colons: true, least: 1, most: 3}).append(dst, offset); dst[hours] == '0' {
			return slices.Delete(dst, hours, hours+1)
		}
		return dst
	}
}

func appendPadded(dst []byte, n int64, width int) []byte {
	if width == 2 && n < 100 {
		return append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	for rest := n / 10; rest > 0; rest /= 10 {
		width--
	}
	for ; width > 1; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, n, 10)
}

func powerOfTen(n int) int64 {
	power := int64(1)
	for range n {
		power *= 10
	}
	return power
}
