package java

import (
	"math"
	"strings"

	"github.com/millrace-cdc/millrace/data"
)

// The fields that a text can give. Those that are numbers are in the order of numberField's letters.
const (
	fieldYear = iota
	fieldWeekYear
	fieldMonth
	fieldWeekOfYear
	fieldWeekOfMonth
	fieldDayOfYear
	fieldDayOfMonth
	fieldWeekdayInMonth
	fieldWeekday
	fieldHourOfDay
	fieldHour
	fieldMinute
	fieldSecond
	fieldMillisecond
	fieldBC
	fieldPM
	fieldOffset
	dateFieldCount
)

func numberField(letter byte) int {
	if i := strings.IndexByte("yYMwWDdFuHKmsS", letter); i >= 0 {
		return i
	}
	return [...]int{fieldMonth, fieldHourOfDay, fieldHour}[strings.IndexByte("Lkh", letter)]
}

// dateField is a value and its place in the text, from 1; 0 if the text lacks it.
// Where fields conflict the later wins, as in java.util.Calendar.
type dateField struct {
	value int64
	place int
}

type dateFields [dateFieldCount]dateField

func (f *dateFields) or(field int, absent int64) int64 {
	if f[field].place == 0 {
		return absent
	}
	return f[field].value
}

func (f *dateFields) millis() (millis int64, inRange bool) {
	hour := f[fieldHour].value + 12*f[fieldPM].value
	if place := f[fieldHourOfDay].place; place > f.placeOfPair(fieldHour, fieldPM) {
		hour = f[fieldHourOfDay].value
	}
	millis = hour*millisPerHour + f[fieldMinute].value*millisPerMinute + f[fieldSecond].value*1000 + f[fieldMillisecond].value
	extraDays, millis := floorDivMod(millis, data.MillisPerDay)
	day := f.day(extraDays)
	return day*data.MillisPerDay + millis - f[fieldOffset].value, max(day, -day) < math.MaxInt64/data.MillisPerDay-1
}

func (f *dateFields) placeOfPair(a, b int) int {
	if f[a].place == 0 || f[b].place == 0 {
		return 0
	}
	return max(f[a].place, f[b].place)
}

func (f *dateFields) day(extraDays int64) int64 {
	year, byWeekYear := f.or(fieldYear, 1970), f[fieldWeekYear].place > f[fieldYear].place
	if byWeekYear {
		year = f[fieldWeekYear].value
	}
	if f[fieldBC].value == 1 {
		year = 1 - year
	}
	if byWeekYear {
		weekday := f[fieldWeekday].value
		if weekday < 0 || weekday > 6 { // out of range, Java counts weeks that start on Monday
			weeks, fromMonday := floorDivMod(weekday, 7)
			weekday = 7*weeks + (fromMonday+1)%7
		}
		return sundayOf(firstOfMonth(year, 1)) + 7*(f.or(fieldWeekOfYear, 1)-1) + weekday + extraDays
	}
	decider := f.decidingField()
	fromNewYear := decider == fieldDayOfYear || decider == fieldWeekOfYear
	day := f.dayIn(gregorianDay, year, decider) + extraDays
	if day < firstGregorianDay || year < cutoverYear || fromNewYear && year == cutoverYear {
		return f.dayIn(julianDay, year, decider) + extraDays
	}
	return day
}

// decidingField returns the field that picks the day. A week counts with its
// weekday, and alone only if nothing else picks a day.
func (f *dateFields) decidingField() int {
	best, bestRank := fieldDayOfMonth, 0
	for _, field := range [...]int{fieldDayOfMonth, fieldDayOfYear, fieldWeekOfMonth, fieldWeekdayInMonth, fieldWeekOfYear} {
		place := f[field].place
		if field != fieldDayOfMonth && field != fieldDayOfYear {
			place = f.placeOfPair(field, fieldWeekday)
		}
		if rank := place<<16 + f[field].place; rank > bestRank {
			best, bestRank = field, rank
		}
	}
	if bestRank == 0 && f[fieldWeekday].place > 0 {
		return fieldWeekdayInMonth
	}
	return best
}

func (f *dateFields) dayIn(calendar func(year, month int64) int64, year int64, decider int) int64 {
	month, n := f.or(fieldMonth, 1), f.or(decider, 1)
	_, weekday := floorDivMod(f[fieldWeekday].value, 7)
	switch decider {
	case fieldDayOfMonth:
		return calendar(year, month) + n - 1
	case fieldDayOfYear:
		return calendar(year, 1) + n - 1
	case fieldWeekOfMonth:
		return sundayOf(calendar(year, month)) + 7*(n-1) + weekday
	case fieldWeekOfYear:
		return sundayOf(calendar(year, 1)) + 7*(n-1) + weekday
	}
	if n < 0 { // counted from the month's end
		month, n = month+1, n+1
	}
	return sundayOf(calendar(year, month)+7*n-1-weekday) + weekday
}
