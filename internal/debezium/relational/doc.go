// Package relational is what Debezium's connectors for SQL databases share: their
// options, the model of a table, change events, snapshots and signals.
//
// A connector reads its options with [Declare], and turns each [Definition] of a
// table into a [Table] with [Settings.Compile]. One run of its task is a [Capture]:
//
//	c, err := settings.NewCapture(ctx, host)
//	defer c.Close()
//	fresh, err := c.Plan(tables)       // if fresh, take a new position in the log
//	for {
//		if c.CopyPending() {
//			err = c.Copy(ctx, snapshot) // the stream then goes on from where it was
//		}
//		// Stream until c.CopyPending():
//		c.Begin(...); c.Change(...); c.Commit(...)
//		err = c.Step(ctx, live)        // between transactions, and when idle
//		err = c.Flush(ctx, checkpoint) // when c.Full(), and when idle
//	}
//
// A copy that is not of the log's position (one that resumes after a crash, or
// adds a table) reads newer rows, and the stream then replays the changes since
// that position. So the last record of each key is its current value, and a
// table without a key may show a row both as read and as created.
package relational
