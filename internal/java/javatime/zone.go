package javatime

import (
	"errors"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // zones must work on a machine without zone files
)

const (
	secondsPerDay = 86_400
	maxOffset     = 18 * 3600
	maxZoneID     = 64
)

var (
	errZone    = errors.New("not a time zone: write a region such as Europe/Paris, an offset such as +02:00, or UTC")
	regionForm = regexp.MustCompile(`^[A-Z][A-Za-z0-9_+-]+(/[A-Z][A-Za-z0-9_+-]+)*$`)
)

// Zone is ZoneId.of. The location's name is the zone's id. The error does not quote id.
func Zone(id string) (*time.Location, error) {
	if id == "Z" {
		return offsetZone("", 0), nil
	}
	for _, prefix := range [...]string{"UTC", "GMT", "UT", ""} {
		rest, found := strings.CutPrefix(id, prefix)
		if !found || id == "" {
			continue
		}
		if rest == "" {
			return offsetZone(prefix, 0), nil
		}
		if len(rest) == len("+1") {
			rest = rest[:1] + "0" + rest[1:]
		}
		for _, colons := range [...]bool{true, false} {
			if seconds, n := (offsetLayout{colons: colons, least: 1, most: 3}).read(rest); n == len(rest) {
				return offsetZone(prefix, seconds), nil
			}
		}
	}
	if len(id) <= maxZoneID && id != "Local" && regionForm.MatchString(id) {
		if zone, err := time.LoadLocation(id); err == nil {
			return zone, nil
		}
	}
	return nil, errZone
}

func offsetZone(prefix string, seconds int) *time.Location {
	layout := isoOffset
	if prefix != "" {
		layout.zero = ""
	}
	if prefix != "" && seconds == 0 {
		return time.FixedZone(prefix, 0)
	}
	return time.FixedZone(string(layout.append([]byte(prefix), seconds)), seconds)
}

// OffsetAt returns the seconds by which zone is ahead of UTC at a second of the epoch.
func OffsetAt(zone *time.Location, second int64) int64 {
	_, offset := time.Unix(second, 0).In(zone).Zone()
	return int64(offset)
}

// offsetForClock returns the offset for a reading of the zone's clocks. For a reading that
// comes twice or never, Java takes the offset from before the change.
func offsetForClock(zone *time.Location, clock int64) int64 {
	before, after := OffsetAt(zone, clock-secondsPerDay), OffsetAt(zone, clock+secondsPerDay)
	if before != after && OffsetAt(zone, clock-before) != before && OffsetAt(zone, clock-after) == after {
		return after
	}
	return before
}

// offsetLayout is a way to write an offset: from least to most of its hours, minutes and seconds.
type offsetLayout struct {
	colons      bool
	least, most int
	zero        string // stands for an offset of zero, unless it is empty
}

var isoOffset = offsetLayout{colons: true, least: 2, most: 3, zero: "Z"}

func (l offsetLayout) append(dst []byte, seconds int) []byte {
	size := max(seconds, -seconds)
	units := []int{size / 3600, size / 60 % 60, size % 60}[:l.most]
	for len(units) > 0 && units[len(units)-1] == 0 {
		units = units[:len(units)-1]
	}
	switch {
	case len(units) == 0 && l.zero != "":
		return append(dst, l.zero...)
	case len(units) > 0 && seconds < 0:
		dst = append(dst, '-')
	default:
		dst = append(dst, '+')
	}
	for i, n := range units[:max(len(units), l.least)] {
		if i > 0 && l.colons {
			dst = append(dst, ':')
		}
		dst = appendPadded(dst, int64(n), 2)
	}
	return dst
}

// read returns the offset at the start of s and its length, which is zero if there is none.
func (l offsetLayout) read(s string) (seconds, length int) {
	if l.zero != "" && hasPrefixFold(s, l.zero) {
		return 0, len(l.zero)
	}
	if s == "" || s[0] != '+' && s[0] != '-' {
		return 0, 0
	}
	length = 1
	for i, unit := range []int{3600, 60, 1}[:l.most] {
		rest, found := s[length:], true
		if i > 0 && l.colons {
			rest, found = strings.CutPrefix(rest, ":")
		}
		if !found || countDigits(rest, 2) < 2 || rest[0] > '5' {
			if i < l.least {
				return 0, 0
			}
			break
		}
		seconds += unit * (int(rest[0]-'0')*10 + int(rest[1]-'0'))
		length = len(s) - len(rest) + 2
	}
	if seconds > maxOffset {
		return 0, 0
	}
	if s[0] == '-' {
		seconds = -seconds
	}
	return seconds, length
}

// namedZone is a zone that has names in English.
type namedZone struct {
	short, long, region string
	offset              int // in minutes; it tells apart the zones that share a short name
}

// namedZones are the names that are written and read. Java knows hundreds, many of them ambiguous.
// A name is read as the first region that has it.
var namedZones = [...]namedZone{
	{"UTC", "Coordinated Universal Time", "UTC", 0},
	{"GMT", "Greenwich Mean Time", "GMT", 0},
	{"EST", "Eastern Standard Time", "America/New_York", -300},
	{"EDT", "Eastern Daylight Time", "America/New_York", -240},
	{"CST", "Central Standard Time", "America/Chicago", -360},
	{"CDT", "Central Daylight Time", "America/Chicago", -300},
	{"MST", "Mountain Standard Time", "America/Denver", -420},
	{"MDT", "Mountain Daylight Time", "America/Denver", -360},
	{"PST", "Pacific Standard Time", "America/Los_Angeles", -480},
	{"PDT", "Pacific Daylight Time", "America/Los_Angeles", -420},
	{"AKST", "Alaska Standard Time", "America/Anchorage", -540},
	{"AKDT", "Alaska Daylight Time", "America/Anchorage", -480},
	{"HST", "Hawaii-Aleutian Standard Time", "Pacific/Honolulu", -600},
	{"BST", "British Summer Time", "Europe/London", 60},
	{"WET", "Western European Standard Time", "Europe/Lisbon", 0},
	{"WEST", "Western European Summer Time", "Europe/Lisbon", 60},
	{"CET", "Central European Standard Time", "Europe/Paris", 60},
	{"CEST", "Central European Summer Time", "Europe/Paris", 120},
	{"EET", "Eastern European Standard Time", "Europe/Bucharest", 120},
	{"EEST", "Eastern European Summer Time", "Europe/Bucharest", 180},
	{"MSK", "Moscow Standard Time", "Europe/Moscow", 180},
	{"IST", "India Standard Time", "Asia/Kolkata", 330},
	{"CST", "China Standard Time", "Asia/Shanghai", 480},
	{"HKT", "Hong Kong Standard Time", "Asia/Hong_Kong", 480},
	{"JST", "Japan Standard Time", "Asia/Tokyo", 540},
	{"KST", "Korean Standard Time", "Asia/Seoul", 540},
	{"AEST", "Australian Eastern Standard Time", "Australia/Sydney", 600},
	{"AEDT", "Australian Eastern Daylight Time", "Australia/Sydney", 660},
	{"NZST", "New Zealand Standard Time", "Pacific/Auckland", 720},
	{"NZDT", "New Zealand Daylight Time", "Pacific/Auckland", 780},
}

func appendZoneName(dst []byte, t time.Time, long bool) []byte {
	short, offset := t.Zone()
	for _, z := range &namedZones {
		if long && z.short == short && z.offset*60 == offset {
			return append(dst, z.long...)
		}
	}
	// A zone that is only an offset goes by its id.
	if short == t.Location().String() || !long && short != "" && short[0] >= 'A' {
		return append(dst, short...)
	}
	return isoOffset.append(append(dst, "GMT"...), offset)
}
