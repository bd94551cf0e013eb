package sqldb

import (
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

// A wall time is what a clock on the wall shows, held as a time in UTC.

const secondsPerDay = 86_400

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// InstantToWall returns the wall time in zone at an instant.
func InstantToWall(instant time.Time, zone *time.Location) time.Time {
	if zone == time.UTC {
		return instant.UTC()
	}
	return instant.Add(offsetAt(instant, zone)).UTC()
}

// WallToInstant returns the instant at which clocks in zone show wall. Like
// java.util.Calendar, it takes the later one for a time that the zone repeats or skips.
func WallToInstant(wall time.Time, zone *time.Location) time.Time {
	if zone == time.UTC {
		return wall
	}
	after := offsetAt(wall.Add(24*time.Hour), zone)
	if instant := wall.Add(-after); offsetAt(instant, zone) == after {
		return instant
	}
	return wall.Add(-offsetAt(wall.Add(-24*time.Hour), zone))
}

// LowestWallFrom returns the lowest wall time that zone shows at instant or later.
// It is below the present one in the hour that will be repeated.
func LowestWallFrom(instant time.Time, zone *time.Location) time.Time {
	wall := InstantToWall(instant, zone)
	if _, change := instant.In(zone).ZoneBounds(); !change.IsZero() {
		if then := InstantToWall(change, zone); then.Before(wall) {
			return then
		}
	}
	return wall
}

// Calendar is the option date.calendar.system: how dates before 15 October 1582 are counted from the epoch.
type Calendar uint8

// The calendars.
const (
	// CalendarLegacy reads such dates as Julian, as java.util.Date does.
	CalendarLegacy Calendar = iota
	// CalendarProleptic reads them as Gregorian, as databases and Go do.
	CalendarProleptic
)

// DeclareCalendar declares date.calendar.system.
func DeclareCalendar(o *plugin.Options) Calendar {
	name := o.Choice("date.calendar.system", "LEGACY", []string{"LEGACY", "PROLEPTIC_GREGORIAN"},
		"Whether dates before 15 October 1582 are counted in the Julian calendar (LEGACY) or the Gregorian one.")
	if name == "LEGACY" {
		return CalendarLegacy
	}
	return CalendarProleptic
}

const (
	gregorianStart  = -141_427 * secondsPerDay
	julianMarchZero = -719_470 // 1 March of the Julian year 0, in days from the epoch
)

// FromDatabase returns the time that a record holds for a database's date.
func (c Calendar) FromDatabase(t time.Time) time.Time {
	if c == CalendarProleptic || t.Unix() >= gregorianStart {
		return t
	}
	year, month, day := t.UTC().Date()
	y, m := int64(year), int64(month)-3 // years that start in March end with the leap day
	if m < 0 {
		y, m = y-1, m+12
	}
	days := julianMarchZero + 365*y + y>>2 + (153*m+2)/5 + int64(day) - 1
	return time.Unix(days*secondsPerDay+floorMod(t.Unix(), secondsPerDay), int64(t.Nanosecond())).UTC()
}

// ToDatabase is the inverse of FromDatabase.
func (c Calendar) ToDatabase(t time.Time) time.Time {
	if c == CalendarProleptic || t.Unix() >= gregorianStart {
		return t
	}
	second := floorMod(t.Unix(), secondsPerDay)
	quarters := 4*((t.Unix()-second)/secondsPerDay-julianMarchZero) + 3
	dayOfYear := floorMod(quarters, 1461) / 4
	year := (quarters - floorMod(quarters, 1461)) / 1461
	month := (5*dayOfYear + 2) / 153
	day := dayOfYear - (153*month+2)/5 + 1
	return time.Date(int(year), time.Month(month+3), int(day), 0, 0, int(second), t.Nanosecond(), time.UTC)
}

func floorMod(a, b int64) int64 { return (a%b + b) % b }

// The instants by which pgjdbc, and so a record, stands for the timestamps infinity and -infinity.
const (
	InfinityMillis         = 9223372036825200000
	NegativeInfinityMillis = -9223372036832400000
)

// IsInfinite reports whether t is one of the two infinite timestamps.
func IsInfinite(t time.Time) bool {
	return t.Unix() >= InfinityMillis/1000 || t.Unix() <= NegativeInfinityMillis/1000
}
