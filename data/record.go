package data

// Optional is a value that may be absent. The zero Optional is absent.
type Optional[T comparable] struct {
	value   T
	present bool
}

// Some returns a present Optional.
func Some[T comparable](v T) Optional[T] { return Optional[T]{v, true} }

// Get returns the value, and whether there is one.
func (o Optional[T]) Get() (value T, present bool) { return o.value, o.present }

// Record is one message on its way to or from Kafka.
type Record struct {
	Topic       string
	Partition   Optional[int32] // absent lets the key choose
	Timestamp   Optional[int64] // epoch milliseconds; absent lets the producer stamp it
	KeySchema   *Schema
	Key         Value
	ValueSchema *Schema
	Value       Value
	// Before is the row that a tombstone removes or that the value replaces, where a
	// transform knows it. A sink finds the old key in it. It never reaches the wire.
	BeforeSchema *Schema
	Before       Value
	// Partial says that the value leaves out columns that did not change, so a
	// transform must not add them as nulls. It never reaches the wire either.
	Partial bool
	// Headers may be shared between records: replace the slice, never change it.
	Headers []Header
	// Origin is where a sink's record was read, whatever transforms made of it.
	// It is nil on the way from a source.
	Origin *Origin
}

// Header is a record header. Names may repeat, and order is kept.
type Header struct {
	Name   string
	Schema *Schema
	Value  Value
}

// Origin is a record as it lies in Kafka.
type Origin struct {
	Topic       string
	Partition   int32
	LeaderEpoch int32
	Offset      int64
	Timestamp   int64 // epoch milliseconds, negative for none
	Key, Value  []byte
	Headers     []RawHeader
}

// RawHeader is a header as it lies in Kafka.
type RawHeader struct {
	Name  string
	Value []byte
}
