package check

// Position is a place in a stream, ordered by Major and then Minor: a timestamp
// and an id, say, or a log sequence number alone.
type Position struct {
	Major, Minor int64
}

// After reports whether p follows q.
func (p Position) After(q Position) bool {
	return p.Major > q.Major || p.Major == q.Major && p.Minor > q.Minor
}

// Stored has the position that a stopped worker left for each stream. A stream
// that is missing starts again from its beginning.
type Stored map[string]Position

// Repeats checks for [ErrRepeat]: no run delivers a change twice, and a restart
// repeats only what followed the stored position. Run n+1 started from
// stops[n]. With no stops, nothing may repeat at all.
func Repeats(records []Record, stops []Stored) error {
	repeats := violations{guarantee: ErrRepeat}
	lastRun := make(map[Change]int, len(records))
	for i, r := range records {
		earlier, seen := lastRun[r.Change]
		lastRun[r.Change] = r.Run
		// A dead worker's last request can reach the log after its successor's first.
		run := max(earlier, r.Run)
		switch {
		case !seen:
		case earlier == r.Run:
			repeats.add("record %d: %v came twice in run %d", i, r.Change, run)
		case run > len(stops):
			repeats.add("record %d: %v came again in run %d", i, r.Change, run)
		default:
			if stored, ok := stops[run-1][r.Stream]; ok && !r.Position.After(stored) {
				repeats.add("record %d: %v at %v came again in run %d, which started from %v", i, r.Change, r.Position, run, stored)
			}
		}
	}
	return repeats.err()
}
