// Package transforms holds Debezium's transforms for the change events of relational databases.
package transforms

import "github.com/millrace-cdc/millrace/plugin"

const javaPackage = "io.debezium.transforms."

// Types returns the transforms.
func Types() []plugin.Plugin {
	const routerDoc = "Sends the changes of several tables of one shape to one topic, and keeps their keys apart."
	return []plugin.Plugin{
		plugin.TransformType{
			Info:  plugin.Info{Class: javaPackage + "ExtractNewRecordState", Doc: "Replaces a change event with the row as it is after the change."},
			Keeps: plugin.HeaderPart,
			New:   newExtractor,
		},
		plugin.TransformType{
			Info:  plugin.Info{Class: javaPackage + "outbox.EventRouter", Doc: "Turns each row inserted into an outbox table into the message that it describes."},
			Keeps: plugin.HeaderPart,
			New:   newEventRouter,
		},
		plugin.TransformType{
			Info:  plugin.Info{Class: javaPackage + "ByLogicalTableRouter", Doc: routerDoc},
			Keeps: plugin.AllParts,
			New:   func(o *plugin.Options) plugin.Transform { return newTableRouter(o, "__dbz__physicalTableIdentifier") },
		},
		plugin.TransformType{
			Info:  plugin.Info{Class: javaPackage + "ToLogicalTopicRouter", Doc: routerDoc},
			Keeps: plugin.AllParts,
			New:   func(o *plugin.Options) plugin.Transform { return newTableRouter(o, "__dbz__sourceIdentifier") },
		},
	}
}
