package java

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Parse reads a time as a lenient SimpleDateFormat does: fields out of range roll
// over, absent ones are those of the epoch, and text past the pattern is ignored.
// The result is in milliseconds since the epoch. Errors do not quote the text.
func (p *DatePattern) Parse(text string) (int64, error) {
	if p.MixesWeekYear() {
		return 0, fmt.Errorf("date pattern %q would discard the month and day, since Y is the week year: write y for the year", p.pattern)
	}
	r := dateReader{rest: text, centuryStart: int64(p.centuryStart.Year())}
	for i, part := range p.parts {
		at := len(text) - len(r.rest)
		if !r.read(part, i+1 < len(p.parts) && p.parts[i+1].isNumber()) {
			return 0, fmt.Errorf("the text does not fit date pattern %q at position %d%s", p.pattern, at+1, part.hint())
		}
	}
	millis, inRange := r.fields.millis()
	if r.onCenturyEdge && millis < p.centuryStart.UnixMilli() {
		r.fields[fieldYear].value += 100
		r.fields[fieldWeekYear].value += 100
		millis, inRange = r.fields.millis()
	}
	if !inRange || len(p.parts) == 0 {
		return 0, fmt.Errorf("date pattern %q reads no time within 290 million years from the text", p.pattern)
	}
	return millis, nil
}

func (d datePart) hint() string {
	switch d.letter {
	case 'z', 'Z':
		return ": a zone is written as +hhmm, GMT+hh:mm, UTC or one of " + zoneNames
	default:
		return ""
	}
}

type dateReader struct {
	rest          string
	fields        dateFields
	count         int
	centuryStart  int64
	onCenturyEdge bool
}

func (r *dateReader) set(field int, value int64) {
	r.count++
	r.fields[field] = dateField{value, r.count}
}

// read reads one part. A number that abuts the next takes just its width.
func (r *dateReader) read(part datePart, abuts bool) (ok bool) {
	if part.letter == 0 {
		r.rest, ok = strings.CutPrefix(r.rest, part.text)
		return ok
	}
	room := len(r.rest)
	if abuts {
		room = part.width
	}
	blanks := len(r.rest) - len(strings.TrimLeft(r.rest, " \t"))
	r.rest, room = r.rest[blanks:], room-blanks
	if part.isNumber() {
		return room > 0 && room <= len(r.rest) && r.number(part, r.rest[:room])
	}
	switch part.letter {
	case 'G':
		return r.word("BC", fieldBC, 1) || r.word("AD", fieldBC, 0)
	case 'a':
		return r.word("AM", fieldPM, 0) || r.word("PM", fieldPM, 1)
	case 'E':
		return r.name(fieldWeekday, 0, 6, func(n int64) string { return time.Weekday(n).String() })
	case 'X':
		if r.rest, ok = strings.CutPrefix(r.rest, "Z"); ok {
			r.set(fieldOffset, 0)
		}
		return ok || r.offset([...]string{"hh", "hhmm", "hh:mm"}[part.width-1])
	case 'z', 'Z':
		return r.zone()
	default:
		return r.name(fieldMonth, 1, 12, func(n int64) string { return time.Month(n).String() })
	}
}

func (r *dateReader) word(word string, field int, value int64) bool {
	if len(r.rest) < len(word) || !strings.EqualFold(r.rest[:len(word)], word) {
		return false
	}
	r.rest = r.rest[len(word):]
	r.set(field, value)
	return true
}

func (r *dateReader) name(field int, first, last int64, nameOf func(int64) string) bool {
	for n := first; n <= last; n++ {
		if r.word(nameOf(n), field, n) || r.word(nameOf(n)[:3], field, n) {
			return true
		}
	}
	return false
}

func (r *dateReader) number(part datePart, text string) bool {
	end := len(text) - len(strings.TrimPrefix(text, "-"))
	for end < len(text) && isASCIIDigit(rune(text[end])) {
		end++
	}
	digits := text[:end]
	r.rest = r.rest[end:]
	if part.letter == fractionLetter {
		digits = digits[:min(3, end)]
	}
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return false
	}
	switch letter := part.letter; {
	case letter == fractionLetter:
		r.set(fieldMillisecond, n*int64(math.Pow10(3-len(digits))))
		return digits[0] != '-'
	case letter == 'k' && n == 24, letter == 'h' && n == 12:
		n = 0
	case letter == 'u' && n >= 1 && n <= 7:
		n %= 7
	case letter == 'u':
		n-- // Java takes it for a Calendar constant, of which Sunday is 1
	case (letter == 'y' || letter == 'Y') && part.width <= 2 && len(digits) == 2 && digits[0] != '-':
		_, years := floorDivMod(n-r.centuryStart, 100)
		n, r.onCenturyEdge = r.centuryStart+years, years == 0
	}
	r.set(numberField(part.letter), n)
	return true
}

// zoneNames are the zone names read besides UTC and GMT, in the order of zoneHours.
// Java knows hundreds, many of them ambiguous.
const zoneNames = "EST EDT CST CDT MST MDT PST PDT WET WEST CET CEST EET EEST JST"

func (r *dateReader) zone() bool {
	signed := func() bool { return strings.HasPrefix(r.rest, "+") || strings.HasPrefix(r.rest, "-") }
	switch {
	case signed():
		return r.offset("hhmm")
	case r.word("GMT", fieldOffset, 0):
		return !signed() || r.offset("h:mm") || r.offset("hh:mm")
	case r.word("UTC", fieldOffset, 0), r.word(longUTCName, fieldOffset, 0):
		return true
	}
	zoneHours, i := [...]int64{-5, -4, -6, -5, -7, -6, -8, -7, 0, 1, 1, 2, 2, 3, 9}, 0
	for name := range strings.FieldsSeq(zoneNames) {
		if r.word(name, fieldOffset, zoneHours[i]*millisPerHour) {
			return true
		}
		i++
	}
	return false
}

// offset reads a sign, and digits in a layout such as hh:mm.
func (r *dateReader) offset(layout string) bool {
	if len(r.rest) <= len(layout) || r.rest[0] != '+' && r.rest[0] != '-' {
		return false
	}
	var hours, minutes int64
	for i := range len(layout) {
		switch c := r.rest[1+i]; {
		case layout[i] == 'h' && isASCIIDigit(rune(c)):
			hours = hours*10 + int64(c-'0')
		case layout[i] == 'm' && isASCIIDigit(rune(c)):
			minutes = minutes*10 + int64(c-'0')
		case layout[i] != ':' || c != ':':
			return false
		}
	}
	offset := hours*millisPerHour + minutes*millisPerMinute
	if r.rest[0] == '-' {
		offset = -offset
	}
	r.rest = r.rest[1+len(layout):]
	r.set(fieldOffset, offset)
	return hours < 24 && minutes < 60
}
