package plugin

import "context"

// Previewer is a Source that can show its records without changing anything. Others have no preview.
type Previewer interface {
	// Preview is Run on a Source that was made for this one call, with a host that has no
	// positions and stores nothing. It must leave no trace at the source and take no lock that
	// holds off writers. So a source of a log shows the rows that a snapshot would read.
	Preview(ctx context.Context, task TaskConfig, host SourceHost) error
}
