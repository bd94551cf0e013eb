package spec

import (
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

// Options that messages elsewhere name.
const (
	// OffsetTopicKey gives a source an offset topic of its own.
	OffsetTopicKey        = "offsets.storage.topic"
	WorkerSupportKey      = "exactly.once.source.support"
	SupportKey            = "exactly.once.support"
	TransactionTimeoutKey = "producer.override.transaction.timeout.ms"

	boundaryKey = "transaction.boundary"
	intervalKey = "transaction.boundary.interval.ms"
)

// Support is how far a cluster's worker takes part in exactly-once delivery.
type Support string

// The steps of switching it on.
const (
	Disabled Support = "disabled"
	// Preparing fences old tasks on behalf of other workers, and writes without transactions itself.
	Preparing Support = "preparing"
	Enabled   Support = "enabled"
)

// Boundary is where a source's Kafka transactions end.
type Boundary string

// The boundaries.
const (
	AtPoll      Boundary = "poll"
	AtInterval  Boundary = "interval"
	AtConnector Boundary = "connector"
)

// Transactions is how a source writes on a worker with exactly-once enabled.
type Transactions struct {
	Boundary Boundary
	Interval time.Duration
	// Replays is false for a source that cannot resume from a position, and so repeats records whatever the worker does.
	Replays bool
	// Required says that the task must rather fail than commit records that it could repeat.
	Required bool
}

func declareSupport(o *plugin.Options, doc string) Support {
	return Support(o.Choice(WorkerSupportKey, string(Disabled), []string{string(Disabled), string(Preparing), string(Enabled)}, doc))
}

// declareGuarantee follows the source's own options, on which its abilities depend.
func (c *Connector) declareGuarantee(o *plugin.Options, w *Worker) {
	t := &Transactions{
		Required: o.Choice(SupportKey, "requested", []string{"requested", "required"},
			"`required` refuses a config or worker that cannot deliver exactly once, and stops the task rather than commit records that it could repeat.") == "required",
		Boundary: Boundary(o.Choice(boundaryKey, string(AtPoll), []string{string(AtPoll), string(AtInterval), string(AtConnector)},
			"With exactly-once, where Kafka transactions end: as soon as the load allows (`poll`), by the clock (`interval`), or only between the database's transactions (`connector`).")),
		Interval: o.Millis(intervalKey, 0, "How long a transaction lasts with `interval`. Without it, the worker's `offset.flush.interval.ms` applies."),
	}
	if !o.Has(intervalKey) {
		t.Interval = w.FlushInterval
	}
	c.declareOffsetTopic(o, w.Cluster)

	if w.Cluster == nil || w.Cluster.ExactlyOnce != Enabled {
		if t.Required {
			o.Fault(SupportKey, "needs a distributed worker with %s=enabled: use requested to deliver at least once", WorkerSupportKey)
		}
		for _, key := range []string{boundaryKey, intervalKey} {
			if o.Has(key) {
				o.Notice(key, "has no effect: this worker uses no transactions")
			}
		}
		return
	}
	c.Transactions = t

	replay := plugin.Replay{Unable: "the connector does not say that it can resume from a position"}
	if replayer, ok := c.Source.(plugin.Replayer); ok {
		replay = replayer.Replay()
	}
	switch t.Replays = replay.Unable == ""; {
	case t.Replays:
	case t.Required:
		o.Fault(SupportKey, "cannot be met, as %s: use requested to deliver at least once", replay.Unable)
	default:
		o.Notice(SupportKey, "is not met, as %s: records are delivered at least once", replay.Unable)
	}
	if t.Boundary == AtConnector && !replay.MarksTransactions {
		o.Fault(boundaryKey, "cannot be connector, as this one does not know the transactions of its source: use poll or interval")
	}
	producer := c.Clients.Producer
	if !producer.Idempotent {
		o.Fault("producer.override.enable.idempotence", "must be true, with acks=all, on a worker with %s=enabled: remove both options from the connector and the worker", WorkerSupportKey)
	}
	if longest := producer.TransactionTimeout / 2; t.Boundary == AtInterval && t.Interval > longest {
		t.Interval = longest
		o.Notice(intervalKey, "is cut to %s, half of the time that Kafka gives a transaction: raise %s", longest, TransactionTimeoutKey)
	}
}

func (c *Connector) declareOffsetTopic(o *plugin.Options, cluster *Cluster) {
	if cluster == nil {
		o.Ignore("a standalone worker keeps positions in its offset file", OffsetTopicKey)
		return
	}
	c.OffsetTopic = o.String(OffsetTopicKey, "", "A compacted topic for this connector's positions. The cluster's own topic keeps a copy.")
	if err := CheckTopic(c.OffsetTopic); err != nil && c.OffsetTopic != "" {
		o.Fault(OffsetTopicKey, "%v", err)
	} else if c.OffsetTopic == cluster.Configs.Name || c.OffsetTopic == cluster.Statuses.Name {
		o.Fault(OffsetTopicKey, "is the cluster's config or status topic: name another")
	}
}
