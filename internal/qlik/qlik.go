// Package qlik holds the transforms for Qlik Replicate's messages: Michelin's two,
// which read them, and one that makes them from Debezium's change events.
package qlik

import (
	"github.com/millrace-cdc/millrace/internal/transform"
	"github.com/millrace-cdc/millrace/plugin"
)

const michelinPackage = "com.michelin.kafka.connect.transforms.qlik.replicate."

// Types returns the transforms.
func Types() []plugin.Plugin {
	return append([]plugin.Plugin{
		plugin.TransformType{
			Info:  plugin.Info{Class: michelinPackage + "ExtractNewRecordState", Doc: "Replaces a Qlik Replicate message with the row that it carries."},
			Keeps: plugin.KeyPart | plugin.HeaderPart,
			New:   newExtractor,
		},
		plugin.TransformType{
			Info:  plugin.Info{Class: "io.millrace.transforms.ToReplicateMessage", Doc: "Turns a Debezium change event into the message that Qlik Replicate writes."},
			Keeps: plugin.KeyPart | plugin.HeaderPart,
			New:   newComposer,
		},
	}, transform.ReplicateTimestampTypes(michelinPackage+"ReplicateTimestampConverter")...)
}

// The values of the header operation.
const (
	opRefresh = "REFRESH"
	opInsert  = "INSERT"
	opUpdate  = "UPDATE"
	opDelete  = "DELETE"
)

// headerNames returns the fields of a message's headers, in Replicate's order.
func headerNames() []string {
	return []string{
		"operation", "changeSequence", "timestamp", "streamPosition", "transactionId",
		"changeMask", "columnMask", "transactionEventCounter", "transactionLastEvent",
	}
}
