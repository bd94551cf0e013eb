package pipeline

import (
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// The stages at which a record can fail, under Connect's names.
const (
	stagePoll      = "TASK_POLL"
	stageTransform = "TRANSFORMATION"
	stageKey       = "KEY_CONVERTER"
	stageValue     = "VALUE_CONVERTER"
	stageHeader    = "HEADER_CONVERTER"
	stageProduce   = "KAFKA_PRODUCE"
	stagePut       = "TASK_PUT"
)

// failure is why one record did not get through.
type failure struct {
	stage, class string
	err          error
	// hidden are the parts that a transform would have masked or dropped, had the record reached it.
	hidden plugin.Parts
}

func converterFailure(stage string, converter spec.Converter, err error) *failure {
	part := strings.ToLower(strings.TrimSuffix(stage, "_CONVERTER"))
	return &failure{stage: stage, class: converter.Class, err: fmt.Errorf("%s.converter: %w", part, err)}
}

// blamesRecord is false where the step itself is in trouble, as when a registry is down.
func (f *failure) blamesRecord() bool {
	return plugin.ClassOf(f.err, plugin.ClassBadRecord) == plugin.ClassBadRecord
}

// stop is the error that ends a task at a record that is not tolerated.
func (f *failure) stop(where string, errors spec.Errors) error {
	return plugin.Fatal(fmt.Errorf("bad record at %s: %w. Nothing past it is committed. "+
		"Mend the cause and restart the task, or set errors.tolerance=all to send such records to topic %s", where, f.err, errors.Topic))
}
