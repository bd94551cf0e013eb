package java

import (
	"time"

	"github.com/millrace-cdc/millrace/data"
)

// Java's calendar is Julian up to 4 October 1582, and Gregorian from the next day,
// the 15th. Here days count from 1970-01-01, year 0 is 1 BC, and weeks start on
// Sunday, the first one with 1 January in it.
const (
	firstGregorianDay = -141_427
	cutoverYear       = 1582
	julianYearZero    = -719_470 // its 1 March, so that leap days end each cycle
	daysPerFourYears  = 4*365 + 1

	millisPerMinute = 60_000
	millisPerHour   = 60 * millisPerMinute
	secondsPerDay   = data.MillisPerDay / 1000
)

type calendarTime struct {
	day, millisOfDay        int64
	year, month, dayOfMonth int64
}

func calendarTimeOf(millis int64) calendarTime {
	var t calendarTime
	t.day, t.millisOfDay = floorDivMod(millis, data.MillisPerDay)
	year, month, dayOfMonth := CivilDate(time.UnixMilli(millis).UTC())
	t.year, t.month, t.dayOfMonth = int64(year), int64(month), int64(dayOfMonth)
	return t
}

func (t *calendarTime) weekYear() int64 {
	if t.day >= sundayOf(firstOfMonth(t.year+1, 1)) {
		return t.year + 1
	}
	return t.year
}

// gregorianDay returns the first day of a month. Like julianDay it takes months outside 1 to 12.
func gregorianDay(year, month int64) int64 {
	return time.Date(int(year), time.Month(month), 1, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

func julianDay(year, month int64) int64 {
	cycles, months := floorDivMod(year*12+month-3, 4*12)
	return julianYearZero + cycles*daysPerFourYears + gregorianDay(2000, 3+months) - gregorianDay(2000, 3)
}

func firstOfMonth(year, month int64) int64 {
	if day := gregorianDay(year, month); day >= firstGregorianDay {
		return day
	}
	return julianDay(year, month)
}

// weekdayOf counts from 0 for Sunday.
func weekdayOf(day int64) int64 {
	_, weekday := floorDivMod(day+int64(time.Thursday), 7)
	return weekday
}

func sundayOf(day int64) int64 { return day - weekdayOf(day) }

func floorDivMod(n, by int64) (quotient, remainder int64) {
	if n%by < 0 {
		return n/by - 1, n%by + by
	}
	return n / by, n % by
}
