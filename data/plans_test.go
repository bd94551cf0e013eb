package data_test

import (
	"errors"
	"testing"

	"github.com/millrace-cdc/millrace/data"
)

func TestPlansCompileOnceWithinTheirBound(t *testing.T) {
	var plans data.Plans[int, int]
	compiled := 0
	get := func(key int) {
		t.Helper()
		plan, err := plans.Get(key, func(key int) (int, error) { compiled++; return key + 1, nil })
		if plan != key+1 || err != nil {
			t.Fatalf("the plan of %d is %d, %v", key, plan, err)
		}
	}
	for _, key := range []int{0, 0, 1, 0, 1} {
		get(key)
	}
	if compiled != 2 {
		t.Errorf("two keys were compiled %d times", compiled)
	}
	for key := range 100_000 {
		get(key)
	}
	compiled = 0
	if get(0); compiled != 1 {
		t.Error("a plan outlives 100,000 others")
	}
}

func TestPlansForgetErrors(t *testing.T) {
	var plans data.Plans[string, int]
	outage := errors.New("outage")
	if _, err := plans.Get("a", func(string) (int, error) { return 0, outage }); !errors.Is(err, outage) {
		t.Errorf("got %v", err)
	}
	if plan, err := plans.Get("a", func(string) (int, error) { return 7, nil }); plan != 7 || err != nil {
		t.Errorf("the second try gives %d, %v", plan, err)
	}
}
