package plugin

import "errors"

// Class says what the worker does about an error.
type Class uint8

// The classes of error.
const (
	// ClassFatal fails the task until an operator acts: a wrong config, a gap in a log.
	ClassFatal Class = iota
	// ClassOutage is retried for ever: something outside is down, and may come back.
	ClassOutage
	// ClassBadRecord blames one record, which goes to the dead-letter topic or stops the task.
	ClassBadRecord
)

type classedError struct {
	error
	class Class
	index int
}

func (e *classedError) Unwrap() error { return e.error }

func classed(err error, class Class, index int) error {
	if err == nil {
		return nil
	}
	return &classedError{err, class, index}
}

// Fatal marks err as one that no retry mends. Like its siblings it keeps nil
// as nil and the message as it is, and overrides a mark inside err.
func Fatal(err error) error { return classed(err, ClassFatal, -1) }

// Outage marks err as one to retry.
func Outage(err error) error { return classed(err, ClassOutage, -1) }

// BadRecord marks err as the fault of a record.
func BadRecord(err error) error { return classed(err, ClassBadRecord, -1) }

// BadRecordAt marks err as the fault of the record at index i of a write.
func BadRecordAt(i int, err error) error { return classed(err, ClassBadRecord, i) }

// ClassOf returns the class that err is marked with, or else unmarked.
func ClassOf(err error, unmarked Class) Class {
	if c, ok := errors.AsType[*classedError](err); ok {
		return c.class
	}
	return unmarked
}

// BadIndex returns the index given to BadRecordAt.
func BadIndex(err error) (i int, known bool) {
	if c, ok := errors.AsType[*classedError](err); ok && c.index >= 0 {
		return c.index, true
	}
	return 0, false
}
