package jdbc

import (
	"context"

	"github.com/millrace-cdc/millrace/plugin"
)

// Preview implements plugin.Previewer. A run only reads.
func (s *source) Preview(ctx context.Context, task plugin.TaskConfig, host plugin.SourceHost) error {
	return s.Run(ctx, task, host)
}
