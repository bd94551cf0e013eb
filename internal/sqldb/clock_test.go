package sqldb

import (
	"testing"
	"time"
)

func wall(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.DateTime, text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestZones(t *testing.T) {
	for name, seconds := range map[string]int{"UTC": 0, "Z": 0, "-03:30": -12600, "GMT+2": 7200, "UTC-00:30": -1800, "Asia/Kolkata": 19800} {
		if zone, err := loadZone(name); err != nil || offsetAt(time.Now(), zone) != time.Duration(seconds)*time.Second {
			t.Errorf("%s: got %v, %v", name, zone, err)
		}
	}
}

func TestCeilingStaysBelowTheHourThatRepeats(t *testing.T) {
	zone, err := loadZone("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	for instant, want := range map[string]string{
		"2021-11-07 04:59:00": "2021-11-07 00:59:00",
		"2021-11-07 05:30:00": "2021-11-07 01:00:00", // clocks show 01:30, and will show 01:00 again
		"2021-11-07 06:30:00": "2021-11-07 01:30:00",
		"2021-03-14 06:59:00": "2021-03-14 01:59:00",
	} {
		if got := LowestWallFrom(wall(t, instant), zone); !got.Equal(wall(t, want)) {
			t.Errorf("at %s: got %v, want %s", instant, got, want)
		}
	}
}

func TestLegacyCalendarRoundTrips(t *testing.T) {
	lastJulian := wall(t, "1582-10-04 23:59:59")
	if got := CalendarLegacy.FromDatabase(lastJulian); !got.Equal(wall(t, "1582-10-14 23:59:59")) {
		t.Errorf("the last Julian day is %v", got)
	}
	for day := lastJulian; day.Year() > -4713; day = day.AddDate(0, 0, -11) {
		if got := CalendarLegacy.ToDatabase(CalendarLegacy.FromDatabase(day)); !got.Equal(day) {
			t.Fatalf("%v came back as %v", day, got)
		}
	}
}
