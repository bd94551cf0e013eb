package worker

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/cluster"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker/health"
)

const (
	reportEvery = time.Second
	// reportAtMostEvery lets many connectors that change together share a write.
	reportAtMostEvery = 50 * time.Millisecond
	maxReason         = 16 << 10
)

// conditionNames are those in the status topic, by [health.Condition].
func conditionNames() []string {
	return []string{health.Well: "", health.Waiting: "waiting", health.Retrying: "retrying", health.Failed: "failed"}
}

func (h *distributed) reportSoon() {
	select {
	case h.reportNow <- struct{}{}:
	default:
	}
}

// report keeps the status topic true of the work here. It writes whatever differs, so a late record from a former holder does not last.
func (h *distributed) report() {
	for routine.Pause(h.inGroup, reportAtMostEvery) == nil {
		if view := h.member.View(); view.Trouble == nil {
			changes, published := h.statusChanges(view)
			if err := h.statuses.Write(h.inGroup, changes); err == nil {
				published()
			} else if h.inGroup.Err() == nil {
				h.Log.Warn("storing statuses: " + err.Error())
			}
		}
		select {
		case <-h.reportNow:
		case <-time.After(reportEvery):
		case <-h.inGroup.Done():
		}
	}
}

func (h *distributed) statusChanges(view cluster.View) (changes store.StatusChanges, published func()) {
	h.mu.Lock()
	connectors := slices.Collect(maps.Values(h.connectors))
	h.mu.Unlock()
	var forget []func()
	exists := map[store.Subject]bool{}
	for _, c := range connectors {
		for subject, status := range c.statuses {
			exists[subject] = true
			stored, actual := h.statuses.Get(subject), h.sharedStatus(status, view.ID)
			actual.Generation = stored.Generation
			if (status.State != Unassigned || stored.Member == view.ID) && !reflect.DeepEqual(stored, actual) {
				actual.Generation = view.Generation
				changes.Set(subject, &actual)
			}
		}
		known := h.statuses.Topics(c.name)
		for topic := range c.topics.Range {
			if forget = append(forget, func() { c.topics.Delete(topic) }); h.Spec.TrackTopics && !slices.Contains(known, topic.(string)) {
				changes.UseTopic(c.name, topic.(string), true)
			}
		}
	}
	// One worker is enough to clear away what is gone.
	if view.ID == slices.Min(view.Members) {
		for _, subject := range h.statuses.Subjects() {
			if shared := h.configs.Get(subject.Connector); !exists[subject] && (shared.Config == nil || subject.Task >= len(shared.Tasks)) {
				changes.Set(subject, nil)
			}
		}
	}
	return changes, func() {
		for _, f := range forget {
			f()
		}
	}
}

func (h *distributed) sharedStatus(s Status, member string) store.Status {
	shared := store.Status{State: string(s.State), Worker: h.Name, Member: member, Copy: s.Copy}
	if s.Condition != health.Well {
		s.Reason = strings.ToValidUTF8(s.Reason[:min(len(s.Reason), maxReason)], "")
		shared.Trace, shared.Condition, shared.Reason, shared.Since = new(s.Explain()), conditionNames()[s.Condition], s.Reason, s.Since.UnixMilli()
	}
	return shared
}

// elsewhere believes only a worker that is in the group.
func (h *distributed) elsewhere(subject store.Subject) Status {
	shared, view := h.statuses.Get(subject), h.member.View()
	s := Status{State: Unassigned, Worker: shared.Worker}
	if shared.Member != view.ID && slices.Contains(view.Members, shared.Member) {
		s.State, s.Reason, s.Since, s.Copy = State(shared.State), shared.Reason, time.UnixMilli(shared.Since), shared.Copy
		s.Condition = health.Condition(max(0, slices.Index(conditionNames(), shared.Condition)))
	}
	return s
}

func (h *distributed) topics(c *connector) []string { return h.statuses.Topics(c.name) }

func (h *distributed) resetTopics(ctx context.Context, c *connector) error {
	if err := h.statuses.CatchUp(ctx); err != nil {
		return err
	}
	var changes store.StatusChanges
	for _, topic := range h.statuses.Topics(c.name) {
		changes.UseTopic(c.name, topic, false)
	}
	return h.statuses.Write(ctx, changes)
}
