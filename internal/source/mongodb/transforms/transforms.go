// Package transforms holds Debezium's transforms for MongoDB's change events, whose documents are JSON text.
package transforms

import "github.com/millrace-cdc/millrace/plugin"

const javaPackage = "io.debezium.connector.mongodb.transforms."

// Types returns the transforms.
func Types() []plugin.Plugin {
	return []plugin.Plugin{
		plugin.TransformType{
			Info:  plugin.Info{Class: javaPackage + "ExtractNewDocumentState", Doc: "Replaces a change event of Debezium's MongoDB connector with the document, as a struct."},
			Keeps: plugin.KeyPart | plugin.HeaderPart,
			New:   newExtractor,
		},
		plugin.TransformType{
			Info:  plugin.Info{Class: javaPackage + "outbox.MongoEventRouter", Doc: "Turns each document inserted into an outbox collection into the message that it describes."},
			Keeps: plugin.KeyPart | plugin.HeaderPart,
			New:   newRouter,
		},
	}
}
