// Package plugin is the contract between the worker and what it runs: sources,
// sinks, transforms, predicates and converters.
//
// A plugin is a value of one of the types [SourceType], [SinkType],
// [TransformType], [PredicateType] and [ConverterType]. Its New function declares
// its options on an [Options], which parses them at once. Validation, the REST
// definitions, masking and the reference docs all come from calling New, so New
// does no I/O but reading the local files that the config names, declares every
// option whatever the config says, and does not panic on a wrong config.
package plugin

// Plugin is one of the five plugin types.
type Plugin interface {
	// Describe returns the plugin's names and purpose.
	Describe() Info
	// Declare runs New for its declarations and faults alone.
	Declare(o *Options)
}

// Info names and describes a plugin.
type Info struct {
	// Class is the name that configs use: the Java class that the plugin stands in
	// for. As in Connect, the name without its package works too if it is unique.
	Class string
	// Aliases are other full names of the same plugin.
	Aliases []string
	// Doc says in a sentence or two what the plugin does.
	Doc string
}

// Describe returns i.
func (i Info) Describe() Info { return i }
