package pipeline

import (
	"fmt"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// chain runs a task's transforms, taking each record through all of them before
// the next, so that results and failures come out in the order of the input.
type chain struct {
	steps []spec.Step
	// scratch holds each step's output for the record in hand.
	scratch [][]data.Record
	slab    data.Slab
}

// outcome receives what becomes of records. An error from it ends the run.
type outcome interface {
	passed(rec *data.Record) error
	failed(rec *data.Record, f *failure) error
}

func newChain(steps []spec.Step) *chain {
	return &chain{steps: steps, scratch: make([][]data.Record, len(steps))}
}

// run takes rec through the steps from the given one on.
func (c *chain) run(rec *data.Record, from int, to outcome) error {
	for i := from; i < len(c.steps); i++ {
		step := &c.steps[i]
		if step.Predicate != nil {
			chosen, err := step.Predicate.Test(rec)
			if err != nil {
				return to.failed(rec, c.failureAt(i, err))
			}
			if chosen == step.Negate {
				continue
			}
		}
		out, err := step.Transform.Apply(c.scratch[i][:0], rec, &c.slab)
		if err != nil {
			return to.failed(rec, c.failureAt(i, err))
		}
		if c.scratch[i] = out; len(out) == 0 {
			return nil
		}
		last := len(out) - 1
		for j := range last {
			if err := c.run(&out[j], i+1, to); err != nil {
				return err
			}
		}
		rec = &out[last]
	}
	return to.passed(rec)
}

func (c *chain) failureAt(i int, err error) *failure {
	return &failure{
		stage: stageTransform, class: c.steps[i].Type.Class,
		err: fmt.Errorf("transform %s: %w", c.steps[i].Alias, err), hidden: hiddenBy(c.steps[i:]),
	}
}

// hiddenBy returns the parts that a record's unreached steps might have masked or dropped.
func hiddenBy(unreached []spec.Step) (hidden plugin.Parts) {
	for _, step := range unreached {
		hidden |= plugin.AllParts &^ step.Type.Keeps
	}
	return hidden
}
