package couchbase

import (
	"testing"
	"testing/synctest"
)

func TestAnAgentThatNeverClosesDoesNotHoldTheTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck, otherClosed := make(chan error), false
		defer close(stuck)
		closeAll(func() error { return <-stuck }, func() error { otherClosed = true; return nil })
		if !otherClosed {
			t.Fatal("the other agent was left open")
		}
	})
}
