package dbz

import (
	"context"

	"github.com/millrace-cdc/millrace/plugin"
)

// Preview implements plugin.Previewer. A run only reads, and the server keeps nothing of a change stream.
func (s *source) Preview(ctx context.Context, task plugin.TaskConfig, host plugin.SourceHost) error {
	return s.Run(ctx, task, host)
}
