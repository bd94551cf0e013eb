package javatime

import (
	"errors"
	"time"
)

var (
	errRange    = errors.New("a field of the date or time is out of range")
	errConflict = errors.New("the fields of the date or time contradict each other")
	errWeekYear = errors.New("the letter Y is the year of a week, and needs w and a day of the week: write y for the year")
)

// Parsed is what a text said of a time.
type Parsed struct {
	fields     fieldSet // those that are no part of a whole date or time
	day, nanos int64
	has        Content
	zone       *time.Location
	offset     int64
	hasOffset  bool
}

func (r *reader) resolve() (Parsed, error) {
	p := Parsed{fields: r.fieldSet, zone: r.zone, offset: int64(r.offset), hasOffset: r.hasOffset}
	for f := range fieldCount {
		if n := p.fields.values[f]; p.fields.has(f) && (n < fieldRanges[f][0] || n > fieldRanges[f][1]) {
			return p, errRange
		}
	}
	if err := p.resolveDate(); err != nil {
		return p, err
	}
	if err := p.resolveTime(); err != nil {
		return p, err
	}
	return p, p.crossCheck()
}

func (p *Parsed) resolveDate() error {
	s := &p.fields
	if s.has(yearOfEra) {
		n := s.take(yearOfEra)
		if s.has(era) && s.values[era] == 0 || !s.has(era) && s.has(year) && s.values[year] < 1 {
			n = 1 - n
		}
		if !s.set(year, n) {
			return errConflict
		}
	}
	if s.has(localWeekday) && !s.set(weekday, (s.take(localWeekday)+5)%7+1) {
		return errConflict
	}
	y, m := s.values[year], s.values[month]
	switch {
	case s.has(julianDay):
		p.day = s.take(julianDay) - julianEpoch
	case s.has(weekYear, weekOfYear, weekday):
		y = s.take(weekYear)
		sunday := min(sundayOf(epochDay(y, 1, 1))+7*(s.take(weekOfYear)-1), sundayOf(epochDay(y+1, 1, 1))-7)
		p.day = sunday + s.values[weekday]%7
	case s.has(year, month, dayOfMonth):
		// A day past the month's end, such as 30 February, is its last.
		p.day = min(epochDay(y, m, s.take(dayOfMonth)), epochDay(y, m+1, 0))
	case s.has(year, month, weekOfMonth, weekday):
		p.day = sundayOf(epochDay(y, m, 1)) + 7*(s.take(weekOfMonth)-1) + s.values[weekday]%7
		s.take(year)
		s.take(month)
	case s.has(year, month, alignedWeek, weekday):
		first := epochDay(y, m, 7*s.take(alignedWeek)-6)
		p.day = first + floorMod(s.values[weekday]-first-4, 7)
		s.take(year)
		s.take(month)
	case s.has(year, dayOfYear):
		p.day = epochDay(y, 1, s.values[dayOfYear])
	default:
		return nil
	}
	p.has |= HasDate
	return nil
}

func (p *Parsed) resolveTime() error {
	s, agree := &p.fields, true
	set := func(f field, n int64) { agree = s.set(f, n) && agree }
	if s.has(hourFromOne) {
		set(hour, s.take(hourFromOne)%24)
	}
	if s.has(hourOfHalfFromOne) {
		set(hourOfHalf, s.take(hourOfHalfFromOne)%12)
	}
	if s.has(dayPeriod, hourOfHalf) && !s.has(halfDay) {
		evening := moment{nanos: (s.values[hourOfHalf]+12)*int64(time.Hour) + s.values[minute]*int64(time.Minute)}
		if set(halfDay, 0); evening.get(dayPeriod) == s.values[dayPeriod] {
			s.values[halfDay] = 1
		}
	}
	if s.has(halfDay, hourOfHalf) {
		set(hour, 12*s.take(halfDay)+s.take(hourOfHalf))
	}
	if s.has(milliOfDay) && !s.has(nanoOfDay) {
		set(nanoOfDay, s.take(milliOfDay)*1e6+s.values[nano]%1e6)
	}
	if s.has(nanoOfDay) {
		m := moment{nanos: s.take(nanoOfDay)}
		for _, f := range [...]field{hour, minute, second, nano} {
			set(f, m.get(f))
		}
	}
	if !agree {
		return errConflict
	}
	// Fields may be left out only from the small end.
	if s.has(hour) && (s.has(minute) || !s.has(second)) && (s.has(second) || !s.has(nano)) {
		p.nanos = s.take(hour)*int64(time.Hour) + s.take(minute)*int64(time.Minute) + s.take(second)*1e9 + s.take(nano)
		p.has |= HasTime
	}
	if p.nanos > secondsPerDay*1e9 || s.has(hour) && s.values[hour] == 24 {
		return errRange
	}
	return nil
}

// crossCheck compares the fields that are left with the whole date and time, and turns 24:00 into the next day.
func (p *Parsed) crossCheck() error {
	m := momentOf(p.day, p.nanos%(secondsPerDay*1e9))
	for f := range fieldCount {
		whole := f < halfDay && p.has&HasDate != 0 || f >= halfDay && p.has&HasTime != 0
		if whole && f != dayPeriod && p.fields.has(f) && p.fields.values[f] != m.get(f) {
			return errConflict
		}
	}
	if m.nanos != p.nanos {
		p.day, p.nanos = p.day+1, 0
	}
	return nil
}

// Date returns the days since the epoch, if the text had a whole date.
func (p *Parsed) Date() (day int64, ok bool) { return p.day, p.has&HasDate != 0 }

// Time returns the time since midnight, if the text had a whole time of day.
func (p *Parsed) Time() (sinceMidnight time.Duration, ok bool) {
	return time.Duration(p.nanos), p.has&HasTime != 0
}

// HasDateField reports whether the text had any part of a date.
func (p *Parsed) HasDateField() bool { return p.has&HasDate != 0 || p.fields.given&(1<<halfDay-1) != 0 }

// Millis returns the milliseconds since the epoch. What the text did not give is as at the start of 1970 in zone.
func (p *Parsed) Millis(zone *time.Location) (int64, error) {
	day, nanos, s := p.day, p.nanos, &p.fields
	if p.has&HasDate == 0 {
		var err error
		if day, err = s.partialDate(); err != nil {
			return 0, err
		}
	}
	if p.has&HasTime == 0 {
		h := s.values[hour]
		if !s.has(hour) {
			h = 12*s.values[halfDay] + s.values[hourOfHalf]
		}
		if s.has(halfDay) && !s.has(hour) && !s.has(minute) && !s.has(second) && !s.has(nano) {
			h += 6 // AM or PM alone is the middle of its half
		}
		nanos = h*int64(time.Hour) + s.values[minute]*int64(time.Minute) + s.values[second]*1e9 + s.values[nano]
	}
	if p.zone != nil {
		zone = p.zone
	}
	clock, offset := day*secondsPerDay+nanos/1e9, p.offset
	if !p.hasOffset {
		offset = offsetForClock(zone, clock)
	}
	return (clock-offset)*1000 + nanos%1e9/1e6, nil
}

func (s *fieldSet) partialDate() (int64, error) {
	y, m := int64(1970), max(s.values[month], 1)
	if s.has(year) {
		y = s.values[year]
	} else if s.has(weekYear) {
		return 0, errWeekYear // Java would go on in 1970
	}
	day, last := epochDay(y, m, max(s.values[dayOfMonth], 1)), epochDay(y, m+1, 0)
	if s.has(weekday) && !s.has(dayOfMonth) {
		return day - floorMod(day+3, 7) + s.values[weekday] - 1, nil
	}
	if s.has(dayOfYear) {
		day, last = epochDay(y, 1, s.values[dayOfYear]), epochDay(y, 12, 31)
	}
	if day > last {
		return 0, errRange
	}
	return day, nil
}
