// Package data is the record model that every plugin shares: Kafka Connect's
// types, held without boxing.
//
// A [Schema] is immutable, and equal schemas are one pointer, so a step compiles
// a plan for a schema once ([Plans]) and runs it for each record. A nil *Schema
// means "schemaless".
//
// A [Value] is a small tagged struct. Values are immutable and owned by the
// garbage collector: a constructor keeps the slice that it is given, and nobody
// writes to that slice afterwards. A [Slab] carves such slices from larger blocks.
package data
