package worker

import (
	"context"
	"strings"

	"github.com/millrace-cdc/millrace/internal/config"
)

// Apply is [Worker.Put] for a connector that exists, except that the config it has already restarts nothing.
// A client cannot tell that by itself, since it sees the secrets masked.
func (w *Worker) Apply(ctx context.Context, raw map[string]string) (changed bool, err error) {
	err = w.changeExisting(ctx, strings.TrimSpace(raw["name"]), func(old *connector) error {
		if changed = len(config.Differing(raw, old.config)) > 0; !changed {
			return nil
		}
		return w.replace(ctx, old, raw, Running)
	})
	return changed, err
}
