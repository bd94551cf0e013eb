package worker_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/plugin"
)

func TestSkippedChangesAreCountedAndStopNothing(t *testing.T) {
	for name, c := range map[string]struct {
		config props
		letter string
	}{
		"by default": {},
		"tolerated":  {props{"errors.tolerance": "all"}, `"odd" "4111" TASK_POLL`},
		"masked":     {props{"errors.tolerance": "all", "transforms": "m", "transforms.m.type": "MaskField$Value", "transforms.m.fields": "card"}, `"odd"  TASK_POLL`},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.counting(4, 4, func(b *plugin.Batch) error {
				record := data.Record{Topic: "out", Key: data.String("odd"), Value: data.String("4111")}
				b.Skipped = []plugin.Skipped{{Record: record, Position: positionAt(3), Reason: errors.New("it is not JSON")}}
				return nil
			})
			h.createSource(c.config)
			h.eventually("all is stored", func() bool { return h.stored() == 4 })
			mustEqual(t, "the topic", numbersIn(t, h.records("out")), upTo(4))
			mustEqual(t, "skipped", h.task("source").Skipped, 1)
			mustContain(t, h.log.String(), "skipped", "it is not JSON")
			if strings.Contains(h.log.String(), "4111") {
				t.Error("the log shows the contents")
			}
			if c.letter == "" {
				mustEqual(t, "dead letters", h.task("source").DeadLetters, 0)
				return
			}
			letter := h.records("source.dlq")[0]
			mustEqual(t, "the letter", string(letter.Key)+" "+string(letter.Value)+" "+headerOf(letter, "__connect.errors.stage"), c.letter)
		})
	}
}

func TestADeadLettersPositionShowsNoSecret(t *testing.T) {
	h := newHarness(t)
	h.counting(1, 1, func(b *plugin.Batch) error {
		at := plugin.Position{Partition: object("ns", data.String("db://ann:hunter22@host"))}
		b.Skipped = []plugin.Skipped{{Position: at, Reason: errors.New("it is odd")}}
		return nil
	})
	h.createSource(props{"errors.tolerance": "all", "login": "hunter22"})
	h.eventually("all is stored", func() bool { return h.stored() == 1 })
	mustEqual(t, "the position", headerOf(h.records("source.dlq")[0], "__millrace.errors.position"), `{"partition":{"ns":"db://ann:[hidden]@host"},"offset":null}`)
}

func TestASourcesMemoryOutlastsOutagesAndPausesButNotARestart(t *testing.T) {
	h := newHarness(t)
	remembered := make(chan bool, 8)
	h.run = func(ctx context.Context, _ string, host plugin.SourceHost) error {
		_, seen := host.Kept().LoadOrStore("seen", true)
		if remembered <- seen; !seen {
			return plugin.Outage(errors.New("down"))
		}
		<-ctx.Done()
		return nil
	}
	h.createSource(nil)
	mustEqual(t, "at the start and after an outage", []bool{<-remembered, <-remembered}, []bool{false, true})
	must(t, h.SetTarget(t.Context(), "source", worker.Paused))
	must(t, h.SetTarget(t.Context(), "source", worker.Running))
	mustEqual(t, "after a pause", <-remembered, true)
	must(t, h.RestartTask(t.Context(), "source", 0))
	mustEqual(t, "after a restart", <-remembered, false)
}
