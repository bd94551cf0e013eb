package pipeline

import "github.com/millrace-cdc/millrace/plugin"

// Copying implements plugin.CopyHost.
func (h host) Copying(progress plugin.Copy) {
	progress.Name = h.task.Redactor.Text(progress.Name)
	h.task.Monitor.Copying(progress)
}
