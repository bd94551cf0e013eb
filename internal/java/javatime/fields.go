package javatime

import (
	"strings"
	"time"
)

// field is a quantity of a date or of a time of day.
type field uint8

const (
	era field = iota
	year
	yearOfEra
	quarter
	month
	dayOfMonth
	dayOfYear
	weekday      // Monday is 1
	localWeekday // Sunday is 1
	weekYear
	weekOfYear
	weekOfMonth
	alignedWeek // days 1 to 7 of a month are its first
	julianDay   // modified: days since 1858-11-17

	halfDay // the first field of a time of day
	dayPeriod
	hour
	hourFromOne
	hourOfHalf
	hourOfHalfFromOne
	minute
	second
	nano
	milliOfDay
	nanoOfDay

	fieldCount
)

var letterFields = [128]field{
	'G': era, 'u': year, 'y': yearOfEra, 'Q': quarter, 'q': quarter, 'M': month, 'L': month, 'd': dayOfMonth, 'D': dayOfYear,
	'E': weekday, 'e': localWeekday, 'c': localWeekday, 'Y': weekYear, 'w': weekOfYear, 'W': weekOfMonth, 'F': alignedWeek,
	'g': julianDay, 'a': halfDay, 'B': dayPeriod, 'H': hour, 'k': hourFromOne, 'K': hourOfHalf, 'h': hourOfHalfFromOne,
	'm': minute, 's': second, 'S': nano, 'n': nano, 'A': milliOfDay, 'N': nanoOfDay,
}

const (
	julianEpoch = 40_587
	// maxYear keeps milliseconds since the epoch within an int64.
	maxYear = 290_000_000
)

// fieldRanges has the least and the greatest value that is read for each field.
var fieldRanges = [fieldCount][2]int64{
	era: {0, 1}, year: {-maxYear, maxYear}, yearOfEra: {1, maxYear}, quarter: {1, 4}, month: {1, 12}, dayOfMonth: {1, 31},
	dayOfYear: {1, 366}, weekday: {1, 7}, localWeekday: {1, 7}, weekYear: {-maxYear, maxYear}, weekOfYear: {1, 53},
	weekOfMonth: {0, 6}, alignedWeek: {1, 5}, julianDay: {-365 * maxYear, 365 * maxYear}, halfDay: {0, 1}, dayPeriod: {0, 5},
	hour: {0, 24}, hourFromOne: {0, 24}, hourOfHalf: {0, 11}, hourOfHalfFromOne: {0, 12}, minute: {0, 59}, second: {0, 59},
	nano: {0, 1e9 - 1}, milliOfDay: {0, secondsPerDay*1e3 - 1}, nanoOfDay: {0, secondsPerDay*1e9 - 1},
}

// namesOf returns a field's names: in full for a run of four letters, narrow for five, and else short.
func namesOf(f field, count int) []string {
	var short, full, narrow string
	switch f {
	case era:
		short, full, narrow = "BC,AD", "Before Christ,Anno Domini", "B,A"
	case quarter:
		short, full, narrow = "Q1,Q2,Q3,Q4", "1st quarter,2nd quarter,3rd quarter,4th quarter", "1,2,3,4"
	case month:
		short, narrow = "Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec", "J,F,M,A,M,J,J,A,S,O,N,D"
		full = "January,February,March,April,May,June,July,August,September,October,November,December"
	case weekday:
		short, full, narrow = "Mon,Tue,Wed,Thu,Fri,Sat,Sun", "Monday,Tuesday,Wednesday,Thursday,Friday,Saturday,Sunday", "M,T,W,T,F,S,S"
	case halfDay:
		short = "AM,PM"
	case dayPeriod:
		const spans = ",in the morning,in the afternoon,in the evening,at night"
		short, full, narrow = "midnight,noon"+spans, "midnight,noon"+spans, "mi,n"+spans
	default:
		return nil
	}
	return strings.Split([...]string{short, full, narrow}[min(max(count-3, 0), 2)], ",")
}

// moment is a reading of a calendar and a clock.
type moment struct {
	day, nanos              int64 // since the epoch, and since midnight
	year, month, dayOfMonth int64
}

func momentOf(day, nanos int64) moment {
	y, m, d := time.Unix(day*secondsPerDay, 0).UTC().Date()
	return moment{day, nanos, int64(y), int64(m), int64(d)}
}

// epochDay counts the days to a date. A month or day past its range rolls over.
func epochDay(year, month, day int64) int64 {
	return time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

func floorMod(n, by int64) int64 { return (n%by + by) % by }

// sundayOf returns the first day of a day's week. In the US, week 1 is the one that holds the 1st.
func sundayOf(day int64) int64 { return day - floorMod(day+4, 7) }

func (m *moment) get(f field) int64 {
	if f >= halfDay {
		return m.clock(f)
	}
	switch f {
	case era:
		return min(max(m.year, 0), 1)
	case year:
		return m.year
	case yearOfEra:
		return max(m.year, 1-m.year)
	case quarter:
		return (m.month + 2) / 3
	case month:
		return m.month
	case dayOfMonth:
		return m.dayOfMonth
	case dayOfYear:
		return m.day - epochDay(m.year, 1, 0)
	case weekday:
		return floorMod(m.day+3, 7) + 1
	case localWeekday:
		return m.day - sundayOf(m.day) + 1
	case weekYear:
		return momentOf(sundayOf(m.day)+6, 0).year
	case weekOfYear:
		return (m.day-sundayOf(epochDay(m.get(weekYear), 1, 1)))/7 + 1
	case weekOfMonth:
		return (m.day-sundayOf(m.day-m.dayOfMonth+1))/7 + 1
	case alignedWeek:
		return (m.dayOfMonth + 6) / 7
	default:
		return m.day + julianEpoch
	}
}

func (m *moment) clock(f field) int64 {
	h := m.nanos / int64(time.Hour)
	switch f {
	case halfDay:
		return h / 12
	case dayPeriod:
		if minutes := m.nanos / int64(time.Minute); minutes%720 == 0 {
			return minutes / 720
		}
		return [...]int64{5, 5, 2, 2, 3, 3, 4, 5}[h/3]
	case hour:
		return h
	case hourFromOne:
		return (h+23)%24 + 1
	case hourOfHalf:
		return h % 12
	case hourOfHalfFromOne:
		return (h+11)%12 + 1
	case minute:
		return m.nanos / int64(time.Minute) % 60
	case second:
		return m.nanos / 1e9 % 60
	case nano:
		return m.nanos % 1e9
	case milliOfDay:
		return m.nanos / 1e6
	default:
		return m.nanos
	}
}
