package check

import "errors"

// Tables checks for [ErrTablesDiffer]. It takes each table's rows in any order,
// as text, and counts a row as often as it occurs.
func Tables(source, target []string) error {
	missing, extra := violations{guarantee: ErrTablesDiffer}, violations{guarantee: ErrTablesDiffer}
	unmatched := make(map[string]int, len(source))
	for _, row := range source {
		unmatched[row]++
	}
	for _, row := range target {
		if unmatched[row]--; unmatched[row] < 0 {
			extra.add("only in the target: %s", row)
		}
	}
	for _, row := range source {
		if unmatched[row]--; unmatched[row] >= 0 {
			missing.add("only in the source: %s", row)
		}
	}
	return errors.Join(missing.err(), extra.err())
}
