package sqldb

import (
	"time"

	"github.com/millrace-cdc/millrace/data"
)

// Input is a member of a record on its way to a column.
//
// Its schema is primitive or one of Connect's logical types: the sink has made text
// of what was nested. Only an [ArrayLoader] gets arrays, whose items the other members tell of.
// The schema picks a new column's type. A [Fit] goes by each
// value's kind, which without a schema in the record varies from row to row.
type Input struct {
	// Name is the column's name.
	Name   string
	Schema *data.Schema
	Hint   Hint

	// The rest is for [WriteClock.MomentOf].

	// Temporal says what a number or string stands for, if that is a date, a time or a timestamp.
	Temporal data.Logical
	// Tick is the unit of a number that counts time since the epoch or midnight, or 0.
	Tick time.Duration
	// Wall says that the count is a clock's reading, the same in every zone, and not an instant.
	Wall bool
}

// Hint says more of a field than its schema does. A dialect may use it to give a
// new column a better type, and may pass over any: the values fit the schema's type too.
type Hint uint8

// The hints.
const (
	HintNone Hint = iota
	// HintJSON is a string of JSON.
	HintJSON
	// HintUUID is a string such as 123e4567-e89b-12d3-a456-426614174000.
	HintUUID
	// HintXML is a string of XML.
	HintXML
	// HintZoned is a time or timestamp that came with its offset from UTC.
	HintZoned
	// HintInterval is a string in the form of ISO 8601, such as P1Y2M3DT4H5M6.78S.
	HintInterval
	// HintBits is a string of the digits 0 and 1, the most significant first.
	HintBits
	// HintPoint is a string such as (1.5,2).
	HintPoint
	// HintGeometry is bytes: the SRID in four, the least significant first, and then WKB.
	HintGeometry
)

// Logical returns the logical type of the field's values.
func (f Input) Logical() data.Logical {
	if f.Temporal != data.NotLogical {
		return f.Temporal
	}
	return f.Schema.Logical()
}

// IsTemporal reports whether the field holds dates, times or timestamps. [WriteClock.MomentOf] reads them.
func (f Input) IsTemporal() bool { return f.Logical() >= data.LogicalDate }

// SecondDigits returns how many digits of a second a time or timestamp may have: 3, 6 or 9.
func (f Input) SecondDigits() int {
	switch {
	case f.Temporal == data.NotLogical || f.Tick >= time.Millisecond:
		return 3
	case f.Tick == time.Microsecond:
		return 6
	default:
		return 9
	}
}
