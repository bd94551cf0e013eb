package config

import (
	"regexp"
	"strings"
)

// notOption matches what Kubernetes sets for a service called connect, and the images' own log settings.
var notOption = regexp.MustCompile(`^CONNECT_(LOG4J_.*|LOG_LEVEL|(.*_)?SERVICE_(HOST|PORT.*)|(.*_)?PORT_\d+_(TCP|UDP).*|PORT)$`)

// FromEnvironment reads a worker's options from NAME=value pairs, as Kafka Connect's container images do.
func FromEnvironment(environment []string) map[string]string {
	// Debezium's image takes these without the prefix.
	bare := map[string]bool{"BOOTSTRAP_SERVERS": true, "GROUP_ID": true, "CONFIG_STORAGE_TOPIC": true, "OFFSET_STORAGE_TOPIC": true,
		"STATUS_STORAGE_TOPIC": true, "KEY_CONVERTER": true, "VALUE_CONVERTER": true}
	spelling := strings.NewReplacer("___", "-", "__", "_", "_", ".")
	options := map[string]string{}
	for _, pair := range environment {
		name, value, _ := strings.Cut(pair, "=")
		rest, prefixed := strings.CutPrefix(name, "CONNECT_")
		key := strings.ToLower(spelling.Replace(rest))
		if _, given := options[key]; prefixed && !notOption.MatchString(name) || bare[name] && !given {
			options[key] = value
		}
	}
	return options
}
