package mysql

import (
	"context"

	"github.com/millrace-cdc/millrace/plugin"
)

// Preview implements plugin.Previewer. Without a stream, a run takes no replica's id. Schema changes would crowd out the rows.
func (s *source) Preview(ctx context.Context, task plugin.TaskConfig, host plugin.SourceHost) error {
	s.CopyOnly()
	s.locks.mode, s.schemaChanges = "none", false
	return s.Run(ctx, task, host)
}
