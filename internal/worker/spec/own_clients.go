package spec

import (
	"maps"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

// DeclareClientsUnder checks the options of Kafka clients that serve no connector: producer., consumer. and admin. behind prefix.
func DeclareClientsUnder(o *plugin.Options, prefix, usedBy string) {
	for _, c := range clients {
		declareClient(o, c.role, prefix+c.prefix, usedBy)
	}
}

// ClientsUnder returns the settings of those clients, which connect as the worker itself does.
// Options lie between the defaults, which have their client's prefix, and those that are fixed for the consumer. Providers are read afresh, so that rotated secrets take effect.
func (w *Worker) ClientsUnder(prefix string, defaults, fixed map[string]string) (Clients, config.Redactor, error) {
	resolved, faults := w.Providers.Resolve(w.raw, config.FromFile)
	redactor := config.NewSecrets(nil, w.Providers).Redactor(resolved)
	if len(faults) > 0 { // a secret's file may be in the middle of its rotation
		return Clients{}, redactor, plugin.Outage(redactor.Faults(faults))
	}
	var settings [3]*kafka.Settings
	for i, c := range clients {
		own := withPrefix(resolved.Config, prefix+c.prefix)
		shared := kafka.Layer{Props: w.sharedWith(c.role, own, resolved.Config)}
		maps.Copy(shared.Props, withPrefix(defaults, c.prefix))
		if c.role == kafka.Consumer {
			maps.Copy(own, fixed)
		}
		if settings[i], faults, _ = kafka.Parse(c.role, shared, kafka.Layer{Prefix: prefix + c.prefix, Props: own}); len(faults) > 0 {
			return Clients{}, redactor, redactor.Faults(faults)
		}
	}
	return Clients{settings[0], settings[1], settings[2]}, redactor, nil
}
