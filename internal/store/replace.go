package store

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// replaceFile leaves either the old contents or the new, whenever the machine
// stops. It syncs the folder too: a source confirms a position to its database
// on the strength of this write.
func replaceFile(path string, contents []byte) error {
	folder := filepath.Dir(path)
	if err := renameio.WriteFile(path, contents, 0o600, renameio.WithTempDir(folder)); err != nil {
		return err
	}
	dir, err := os.Open(folder)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
