package spec

import (
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

const maxSteps = 1000

// Step is one link of a connector's chain of transforms.
type Step struct {
	Alias     string
	Type      plugin.TransformType
	Transform plugin.Transform
	// Predicate is nil if the transform applies to every record.
	Predicate plugin.Predicate
	Negate    bool
}

func (c Catalog) declareSteps(o *plugin.Options) []Step {
	transformAliases := declareAliases(o.Group("Transforms"), "transforms", "Aliases of the transforms to apply, in order. Each has `transforms.ALIAS.type`, "+
		"its own options, and perhaps `.predicate` and `.negate`.")
	predicateAliases := declareAliases(o.Group("Predicates"), "predicates", "Aliases of the predicates that transforms use. Each has `predicates.ALIAS.type` and its own options.")

	var steps []Step
	var wanted []string
	for _, alias := range transformAliases {
		sub := o.Group("Transforms: " + alias).Sub("transforms." + alias + ".")
		step := Step{Alias: alias}
		found := c.Filter(Is[plugin.TransformType]).declareType(sub, "transform")
		predicate := sub.String("predicate", "", "The alias of the predicate that chooses the records to transform.", plugin.NoDefault)
		step.Negate = sub.Bool("negate", false, "Whether to transform the records that the predicate does not choose.")
		switch {
		case predicate != "" && !slices.Contains(predicateAliases, predicate):
			sub.Fault("predicate", "%q is not listed in predicates: add it there", predicate)
		case predicate == "" && sub.Has("negate"):
			sub.Fault("negate", "needs %s: add that, or remove this", sub.Key("predicate"))
		}
		if found == nil {
			skip(sub)
			continue
		}
		step.Type = found.(plugin.TransformType)
		step.Transform = step.Type.New(sub)
		steps, wanted = append(steps, step), append(wanted, predicate)
	}

	predicates := map[string]plugin.Predicate{}
	for _, alias := range predicateAliases {
		sub := o.Group("Predicates: " + alias).Sub("predicates." + alias + ".")
		if found := c.Filter(Is[plugin.PredicateType]).declareType(sub, "predicate"); found != nil {
			predicates[alias] = found.(plugin.PredicateType).New(sub)
		} else {
			skip(sub)
		}
	}
	for i := range steps {
		steps[i].Predicate = predicates[wanted[i]]
	}
	return steps
}

// ignoreUnlisted accepts the options of a transform or predicate that was switched off by taking its alias from the list.
// An option under an alias that has no type is more likely a slip, and stays unknown.
func ignoreUnlisted(o *plugin.Options, config map[string]string) {
	declared := map[string]bool{}
	for _, d := range o.Definitions() {
		declared[d.Key] = true
	}
	for _, list := range []string{"transforms", "predicates"} {
		var unlisted []string
		for key := range config {
			if rest, ok := strings.CutPrefix(key, list+"."); ok && !declared[key] {
				if alias, option, _ := strings.Cut(rest, "."); option == "type" {
					unlisted = append(unlisted, list+"."+alias+".")
				}
			}
		}
		slices.Sort(unlisted)
		o.Ignore("its alias is not listed in "+list, unlisted[:min(len(unlisted), maxSteps)]...)
	}
}

func (c Catalog) declareType(o *plugin.Options, what string) plugin.Plugin {
	o.Ignore("plugins are built in", "plugin.version")
	return c.declareClass(o, "type", "", "The "+what+"'s class.", plugin.Required)
}

func declareAliases(o *plugin.Options, key, doc string) []string {
	aliases := o.List(key, "", doc)
	if len(aliases) > maxSteps {
		o.Fault(key, "has %d aliases, and the limit is %d", len(aliases), maxSteps)
		return nil
	}
	var distinct []string
	for _, alias := range aliases {
		if slices.Contains(distinct, alias) {
			o.Fault(key, "lists %q twice: give each its own alias", alias)
			continue
		}
		distinct = append(distinct, alias)
	}
	return distinct
}
