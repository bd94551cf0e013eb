package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/millrace-cdc/millrace/internal/kafka"
)

const (
	// abortTimeout is short: a transaction that is left open ends when the task starts again, or by its timeout.
	abortTimeout = 2 * time.Second

	// Nothing can be produced during a commit, so under load they must be rare. Each batch, record and byte keeps
	// the transaction open a little longer: from about 20,000 records or 10 MB a second, it lasts for longestHold.
	holdPerBatch  = 200 * time.Microsecond
	holdPerRecord = 50 * time.Microsecond
	holdPerByte   = 100 * time.Nanosecond
	longestHold   = time.Second
	// longestLull is how long the last record of a burst waits for more.
	longestLull = 40 * time.Millisecond
)

// pace says when an open transaction should end. Its times are zero while the transaction holds no record.
type pace struct {
	// interval is how long each transaction lasts, or 0 to follow the load.
	interval time.Duration
	begun    time.Time
	heldTo   time.Time
}

func (p *pace) add(now time.Time, records, bytes int) {
	if p.begun.IsZero() {
		p.begun = now
	}
	held := max(p.heldTo.Sub(now), 0) + holdPerBatch + max(time.Duration(records)*holdPerRecord, time.Duration(bytes)*holdPerByte)
	p.heldTo = now.Add(min(held, longestLull))
}

// due returns when to commit. busy says that more records are at hand.
func (p *pace) due(busy bool) time.Time {
	latest := p.begun.Add(cmp.Or(p.interval, longestHold))
	if busy || p.interval > 0 || latest.Before(p.heldTo) {
		return latest
	}
	return p.heldTo
}

func (p *pace) reset() { *p = pace{interval: p.interval} }

// explicitProtocol has a producer add partitions and offsets to a transaction before it writes to them, as on
// brokers before 4.0. In the newer protocol the write itself adds them, and is turned away while the last commit
// is still being completed; the broker then logs an error for each batch that was in flight behind it. What the
// newer one guards against, a late write joining the transaction after an abort, cannot happen: no producer outlives an abort.
func explicitProtocol() kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
	versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
	return kgo.MaxVersions(versions)
}

// openWriter returns the producer of the task's records. If the task has a transactional id, every
// earlier producer of that id is fenced, its last transaction has ended, and a new one has begun.
func (t *Task) openWriter(ctx context.Context) (*producer, error) {
	if t.TransactionalID == "" {
		return t.openProducer(ctx, "producer")
	}
	p, err := t.openProducer(ctx, "producer", kgo.TransactionalID(t.TransactionalID), explicitProtocol())
	if err != nil {
		return nil, err
	}
	err = Ask(ctx, p.Client, func(ctx context.Context) error {
		if id, err := p.ClusterID(ctx); err != nil || id == kafka.EmbeddedClusterID {
			return cmp.Or(err, kafka.ErrEmbedded)
		}
		// Each start fences the last, so one that has waited past its lease must not.
		if err := t.mayWrite(); err != nil {
			return err
		}
		if _, _, err := p.ProducerID(ctx); err != nil {
			return err
		}
		return p.BeginTransaction()
	})
	if errors.Is(err, kerr.InvalidTransactionTimeout) {
		err = fmt.Errorf("%w Lower the producer's transaction.timeout.ms, or raise the brokers' transaction.max.timeout.ms", err)
	}
	if err != nil {
		p.close()
		return nil, fmt.Errorf("beginning transactions as %s: %w", t.TransactionalID, err)
	}
	p.transactional = true
	return p, nil
}

// commit ends the transaction, all of whose records must have been acknowledged, and begins the next.
// After an error it may or may not have happened: the next run finds out from the stored positions.
func (p *producer) commit(ctx context.Context) error {
	if err := p.task.mayWrite(); err != nil {
		return err
	}
	err := Ask(ctx, p.Client, func(ctx context.Context) error {
		if err := p.EndTransaction(ctx, kgo.TryCommit); err != nil {
			return err
		}
		return p.BeginTransaction()
	})
	if err != nil {
		return fmt.Errorf("committing a transaction: %w", err)
	}
	return nil
}

// abort spares read_committed consumers the wait behind a transaction that will never be committed.
func (p *producer) abort() {
	ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
	defer cancel()
	if p.AbortBufferedRecords(ctx) == nil {
		_ = p.EndTransaction(ctx, kgo.TryAbort) // see abortTimeout
	}
}
