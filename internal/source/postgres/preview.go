package postgres

import (
	"context"

	"github.com/millrace-cdc/millrace/plugin"
)

// Preview implements plugin.Previewer. Without a stream, a run makes no slot and no publication.
func (s *source) Preview(ctx context.Context, task plugin.TaskConfig, host plugin.SourceHost) error {
	s.CopyOnly()
	s.lockAll = false
	return s.Run(ctx, task, host)
}
