package mongokafka

import "github.com/millrace-cdc/millrace/plugin"

// Replay implements plugin.Replayer.
func (*source) Replay() plugin.Replay { return plugin.Replay{} }
