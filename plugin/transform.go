package plugin

import "github.com/millrace-cdc/millrace/data"

// TransformType is a transform plugin.
type TransformType struct {
	Info
	// Keeps names the parts of a record from which the transform never removes or
	// masks anything. A source's dead letter shows a part only if every transform
	// that the record did not get through keeps it.
	Keeps Parts
	New   func(o *Options) Transform
}

// Declare implements Plugin.
func (t TransformType) Declare(o *Options) { t.New(o) }

// Parts is a set of the parts of a record.
type Parts uint8

// The parts of a record.
const (
	KeyPart Parts = 1 << iota
	ValuePart
	HeaderPart
	AllParts = KeyPart | ValuePart | HeaderPart
)

// Transform changes records. Each task has its own, and calls it in record order
// from one goroutine at a time.
type Transform interface {
	// Apply appends to out what becomes of rec: nothing, one record or several, each
	// with rec's Origin. It leaves rec as it is, and may carve new values from slab.
	// An error makes rec a bad record; it names fields and types, never contents.
	Apply(out []data.Record, rec *data.Record, slab *data.Slab) ([]data.Record, error)
}

// PredicateType is a predicate plugin.
type PredicateType struct {
	Info
	New func(o *Options) Predicate
}

// Declare implements Plugin.
func (t PredicateType) Declare(o *Options) { t.New(o) }

// Predicate chooses the records that a transform applies to. It is called like a Transform.
type Predicate interface {
	Test(rec *data.Record) (bool, error)
}
