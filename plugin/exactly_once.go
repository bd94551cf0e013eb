package plugin

// Replayer is a Source that resumes from its positions and sets [Batch.Exact].
// Only such a source can deliver exactly once.
type Replayer interface {
	Replay() Replay
}

// Replay is what a source can do as it is configured.
type Replay struct {
	// Unable says why this config cannot resume from a position, if it cannot.
	Unable string
	// MarksTransactions says that the source sets [Batch.MidTransaction].
	MarksTransactions bool
}

// TransactionHost is the SourceHost of a task that writes in Kafka transactions.
type TransactionHost interface {
	// CommitDue reports whether a transaction waits for a batch after which it can
	// end. A source that can bring one about sooner should. It is cheap, and safe for concurrent use.
	CommitDue() bool
}

// CommitDue asks a host that has transactions, and is false for any other.
func CommitDue(host SourceHost) bool {
	h, ok := host.(TransactionHost)
	return ok && h.CommitDue()
}
