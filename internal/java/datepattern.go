package java

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// DatePattern is a pattern of SimpleDateFormat, in UTC and US English. It is safe for concurrent use.
//
// It departs from Java where Java's result is another time than the text shows.
// S after seconds and a point is their fraction, of any length, not a count of
// milliseconds; and a week year is not parsed beside a month or day that it would override.
type DatePattern struct {
	pattern string
	parts   []datePart
	letters string
	// centuryStart is the earliest time that a year of two digits can mean.
	centuryStart time.Time
}

// datePart is a run of one letter, or literal text if the letter is 0.
type datePart struct {
	letter byte
	width  int
	text   string
}

const (
	dateLetters = "GyYMLwWDdFEuaHkKhmsSzZX"
	// fractionLetter stands for an S that follows seconds and a decimal point.
	fractionLetter = 'f'
)

// CompileDatePattern compiles a pattern as SimpleDateFormat's constructor does.
func CompileDatePattern(pattern string) (*DatePattern, error) {
	p := &DatePattern{pattern: pattern, centuryStart: time.Now().UTC().AddDate(-80, 0, 0)}
	quoted := false
	for rest := pattern; rest != ""; {
		c, width := rest[0], 1
		switch {
		case strings.HasPrefix(rest, "''"):
			p.parts, width = append(p.parts, datePart{text: "'"}), 2
		case c == '\'':
			quoted = !quoted
		case quoted || !isASCIILetter(rune(c)):
			p.parts = append(p.parts, datePart{text: rest[:1]})
		case strings.IndexByte(dateLetters, c) < 0:
			return nil, fmt.Errorf("date pattern %q: %c is no pattern letter: write '%[2]c' for the character", pattern, c)
		case strings.HasPrefix(rest, "XXXX"):
			return nil, fmt.Errorf("date pattern %q: an offset is X, XX or XXX", pattern)
		default:
			width = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			if n := len(p.parts); c == 'S' && n >= 2 && p.parts[n-2].letter == 's' && strings.ContainsAny(p.parts[n-1].text, ".,") {
				c = fractionLetter
			}
			p.parts, p.letters = append(p.parts, datePart{letter: c, width: width}), p.letters+rest[:1]
		}
		rest = rest[width:]
	}
	if quoted {
		return nil, fmt.Errorf("date pattern %q: a quote is not closed: write '' for an apostrophe", pattern)
	}
	return p, nil
}

// MustDatePattern is CompileDatePattern for a pattern that the program fixes; it panics on a wrong one.
func MustDatePattern(pattern string) *DatePattern {
	p, err := CompileDatePattern(pattern)
	if err != nil {
		panic(err)
	}
	return p
}

// String returns the pattern as it was written.
func (p *DatePattern) String() string { return p.pattern }

// MixesWeekYear reports whether the pattern has a week year (Y) with a month or
// day but no week, which is nearly always a slip for y.
func (p *DatePattern) MixesWeekYear() bool {
	return strings.Contains(p.letters, "Y") && strings.ContainsAny(p.letters, "MLdD") && !strings.ContainsAny(p.letters, "wy")
}

func (d datePart) isNumber() bool {
	switch d.letter {
	case 0, 'G', 'E', 'a', 'z', 'Z', 'X':
		return false
	case 'M', 'L':
		return d.width < 3
	default:
		return true
	}
}

// Append appends the time that is millis after the epoch.
func (p *DatePattern) Append(dst []byte, millis int64) []byte {
	t := calendarTimeOf(millis)
	for _, part := range p.parts {
		switch {
		case part.letter == 0:
			dst = append(dst, part.text...)
		case !part.isNumber():
			dst = append(dst, t.name(part)...)
		case part.letter == fractionLetter:
			dst = appendPaddedInt(dst, t.number('S'), 3)
			for range part.width - 3 {
				dst = append(dst, '0')
			}
		default:
			n := t.number(part.letter)
			if n < 0 { // a week year before 1 BC
				dst, n = append(dst, '-'), -n
			}
			if part.width == 2 && (part.letter == 'y' || part.letter == 'Y') {
				n %= 100
			}
			dst = appendPaddedInt(dst, n, part.width)
		}
	}
	return dst
}

func appendPaddedInt(dst []byte, n int64, width int) []byte {
	for rest := n; rest >= 10; rest /= 10 {
		width--
	}
	for ; width > 1; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, n, 10)
}

const longUTCName = "Coordinated Universal Time"

func (t *calendarTime) name(part datePart) string {
	var long string
	switch part.letter {
	case 'G':
		return [...]string{"BC", "AD"}[min(max(t.year, 0), 1)]
	case 'a':
		return [...]string{"AM", "PM"}[t.number('H')/12]
	case 'Z':
		return "+0000"
	case 'X':
		return "Z"
	case 'z':
		return [...]string{"UTC", longUTCName}[min(part.width/4, 1)]
	case 'E':
		long = time.Weekday(weekdayOf(t.day)).String()
	default:
		long = time.Month(t.month).String()
	}
	if part.width < 4 {
		return long[:3]
	}
	return long
}

func (t *calendarTime) number(letter byte) int64 {
	hour := t.millisOfDay / millisPerHour
	switch letter {
	case 'y':
		return max(t.year, 1-t.year)
	case 'Y':
		return t.weekYear()
	case 'M', 'L':
		return t.month
	case 'w':
		return (t.day-sundayOf(firstOfMonth(t.weekYear(), 1)))/7 + 1
	case 'W':
		return (t.day-sundayOf(firstOfMonth(t.year, t.month)))/7 + 1
	case 'D':
		return t.day - firstOfMonth(t.year, 1) + 1
	case 'd':
		return t.dayOfMonth
	case 'F':
		return (t.day-firstOfMonth(t.year, t.month))/7 + 1
	case 'u':
		return weekdayOf(t.day-1) + 1
	case 'H':
		return hour
	case 'k':
		return (hour+23)%24 + 1
	case 'K':
		return hour % 12
	case 'h':
		return (hour+11)%12 + 1
	case 'm':
		return t.millisOfDay / millisPerMinute % 60
	case 's':
		return t.millisOfDay / 1000 % 60
	default:
		return t.millisOfDay % 1000
	}
}

// The patterns in which Connect writes a Date, a Time and a Timestamp as text.
const (
	ConnectDate      = "yyyy-MM-dd"
	ConnectTime      = "HH:mm:ss.SSS'Z'"
	ConnectTimestamp = ConnectDate + "'T'" + ConnectTime
)
