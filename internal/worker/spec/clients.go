package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/plugin"
)

// Clients are the settings of a connector's Kafka clients.
type Clients struct{ Producer, Consumer, Admin *kafka.Settings }

type client struct {
	role           kafka.Role
	prefix, usedBy string
}

var clients = []client{
	{kafka.Producer, "producer.", "the records of sources, and for dead letters"},
	{kafka.Consumer, "consumer.", "the records of sinks"},
	{kafka.Admin, "admin.", "creating topics and changing a sink's offsets"},
}

// overridePolicy says which Kafka client options a connector may set.
type overridePolicy func(key string) bool

const overridePolicyKey = "connector.client.config.override.policy"

func declareOverridePolicy(o *plugin.Options) overridePolicy {
	name := o.String(overridePolicyKey, "All", "Which Kafka client options a connector may override: `All`, `None`, `Principal` (the SASL login) or `Allowlist`.")
	allowed := o.List("connector.client.config.override.allowlist", "", "The options that the `Allowlist` policy allows.")
	name = strings.TrimPrefix(name, "org.apache.kafka.connect.connector.policy.")
	switch strings.ToLower(strings.TrimSuffix(name, "ConnectorClientConfigOverridePolicy")) {
	case "all":
		return func(string) bool { return true }
	case "none":
		allowed = nil
	case "principal":
		allowed = []string{"security.protocol", "sasl.mechanism", "sasl.jaas.config"}
	case "allowlist":
	default:
		o.Fault(overridePolicyKey, "%q is not built in: use All, None, Principal or Allowlist", name)
	}
	return func(key string) bool { return slices.Contains(allowed, key) }
}

// declareClientsOf layers defaults, the worker's settings and the connector's overrides.
func (w *Worker) declareClientsOf(o *plugin.Options, workerConfig map[string]string, connector string, trust config.Trust) Clients {
	var settings [3]*kafka.Settings
	for i, c := range clients {
		prefix := c.prefix + "override."
		overrides := o.Prefixed(prefix, "Kafka client options for "+c.usedBy+".", plugin.Destination)
		own := withPrefix(workerConfig, c.prefix)
		maps.DeleteFunc(own, func(key, _ string) bool { return strings.HasPrefix(c.prefix+key, "admin.listeners") }) // those are the REST API's
		shared := w.sharedWith(c.role, own, workerConfig)
		if c.role == kafka.Consumer {
			shared["group.id"] = "connect-" + connector
		}
		for key := range overrides {
			if !w.overrides(key) {
				o.Fault(prefix+key, "may not be set by a connector under the worker's %s: remove it, or change the policy", overridePolicyKey)
			}
		}
		if trust == config.FromREST {
			inherited := maps.Clone(shared)
			maps.Copy(inherited, own)
			guardWorkerSecrets(o.Sub(prefix), overrides, inherited)
		}
		var faults, notices plugin.Faults
		settings[i], faults, notices = kafka.Parse(c.role,
			kafka.Layer{Props: shared},
			kafka.Layer{Prefix: c.prefix, Props: own},
			kafka.Layer{Prefix: prefix, Props: overrides})
		report(o, "", faults, nil)
		report(o, prefix, nil, notices)
	}
	return Clients{settings[0], settings[1], settings[2]}
}

// sharedWith returns the worker's unprefixed client options that a task's client
// takes. In Java only admin clients take the security settings, and the others
// hang on a secured port; here they do too, unless they say how to connect.
func (w *Worker) sharedWith(role kafka.Role, own, workerConfig map[string]string) map[string]string {
	connectsItsOwnWay := own["bootstrap.servers"] != "" || own["security.protocol"] != ""
	shared := map[string]string{}
	for _, key := range w.clientKeys {
		security := key == "security.protocol" || strings.HasPrefix(key, "ssl.") || strings.HasPrefix(key, "sasl.")
		if key == "bootstrap.servers" || role == kafka.Admin && key != "client.id" || security && !connectsItsOwnWay {
			shared[key] = workerConfig[key]
		}
	}
	return shared
}

// guardWorkerSecrets keeps a REST client from having the worker send its own
// login, or the contents of a file, to a server of the client's choosing.
func guardWorkerSecrets(o *plugin.Options, overrides, inherited map[string]string) {
	const tokenURL = "sasl.oauthbearer.token.endpoint.url"
	if strings.HasPrefix(strings.ToLower(overrides[tokenURL]), "file:") {
		o.Fault(tokenURL, "may not name a file in a config sent over REST: set it in the worker's config")
	}
	if len(overrides) == 0 {
		return
	}
	declared := plugin.NewOptions(nil)
	kafka.Declare(declared, kafka.Admin)
	for _, d := range declared.Definitions() {
		if value, given := overrides[d.Key]; !d.Destination || !given || value == inherited[d.Key] {
			continue
		}
		for _, login := range []string{"sasl.jaas.config", "sasl.oauthbearer.client.credentials.client.secret", tokenURL} {
			if _, replaced := overrides[login]; inherited[login] != "" && !replaced {
				o.Fault(d.Key, "changes where or how the worker's own login is sent: give %s as well", o.Key(login))
			}
		}
	}
}
