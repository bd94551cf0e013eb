package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
)

const (
	// claimLife is how long a claim's owner may take to write its row. It has given up before.
	claimLife = insertPatience + 5*time.Second
	// claimPoll is how often a server looks for the row of another's claim.
	claimPoll = 100 * time.Millisecond
)

// claim says that a server is about to write the row of a script's INSERT VALUES. It is a stored format.
// It takes the place of a transaction, which not every broker has or allows.
type claim struct {
	// Time is when it was made, in milliseconds.
	Time int64 `json:"time"`
	// After has the topic's ends then. The row is the record past them with that Digest.
	After  offsets `json:"after"`
	Digest string  `json:"digest"`
}

var (
	errClaimed  = errors.New("another server has claimed the row")
	errRowFound = errors.New("the topic has the row")
)

// digestOf leaves out the timestamp, which a broker may replace.
func digestOf(row *data.Origin) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%d %s%s", len(row.Key), row.Key, row.Value)))
}

// insertOnce claims the row in the catalog, writes it, and marks it. Whoever finds a claim, after a crash or
// from another server, looks for the row in the topic, and writes it only if the claim has run out without it.
func (r *request) insertOnce(ctx context.Context, stream *plan.Source, row *data.Origin) error {
	r.origin.subject = topicSubject(stream.Topic)
	for stored := false; !stored; {
		var err error
		seen := r.marks.get(r.origin.fingerprint)
		if seen != nil && seen.Claim != nil {
			stored, err = r.awaitClaimed(ctx, stream.Topic, seen.Claim)
		}
		if err == nil && !stored {
			if err = r.claimRow(ctx, row, seen); err == nil {
				stored, err = true, r.insert(ctx, stream, row)
			}
		}
		if err != nil && !errors.Is(err, errClaimed) {
			return err
		}
	}
	_, err := r.commit(ctx, func(s *state) (*change, error) { return s.changeTo(s.catalog), nil })
	return err
}

// claimRow fails unless the statement's mark is still the one that was seen.
func (r *request) claimRow(ctx context.Context, row *data.Origin, seen *mark) error {
	_, ends, err := r.cluster.extent(ctx, row.Topic)
	if err != nil {
		return err
	}
	_, err = r.commit(ctx, func(s *state) (*change, error) {
		if r.marks.get(r.origin.fingerprint) != seen {
			return nil, errClaimed
		}
		c := s.changeTo(s.catalog)
		c.Marks[r.origin.fingerprint] = &mark{r.origin.subject, &claim{time.Now().UnixMilli(), ends, digestOf(row)}}
		return c, nil
	})
	return err
}

// awaitClaimed returns once the topic has the row, or the claim has run out.
func (r *request) awaitClaimed(ctx context.Context, topic string, c *claim) (stored bool, err error) {
	end := time.Now().Add(min(claimLife, time.Until(time.UnixMilli(c.Time).Add(claimLife)))) // the owner's clock may be ahead
	for from := c.After; ; {
		last := time.Now().After(end)
		if from, err = r.findRow(ctx, topic, from, c.Digest); errors.Is(err, errRowFound) {
			return true, nil
		}
		if err != nil || last {
			return false, err
		}
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(claimPoll):
		}
	}
}

// findRow returns errRowFound, or how far it has looked.
func (r *request) findRow(ctx context.Context, topic string, from offsets, digest string) (offsets, error) {
	starts, ends, err := r.cluster.extent(ctx, topic)
	if err != nil {
		return nil, err
	}
	for partition, start := range starts {
		starts[partition] = max(start, from[partition])
	}
	tail, err := r.openReader(ctx, topic, starts, ends)
	if err != nil {
		return nil, err
	}
	defer tail.close()
	return ends, tail.each(ctx, func(o *data.Origin) error {
		if digestOf(o) == digest {
			return errRowFound
		}
		return nil
	})
}
