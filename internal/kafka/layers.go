package kafka

import (
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

// Layer is one origin of client properties, such as a worker's producer.* keys.
type Layer struct {
	// Prefix stood before each key where the user wrote it. Props lack it.
	Prefix string
	Props  map[string]string
	// Remote marks properties that came over the network. They may neither read a
	// token from the worker's disk nor send a login of other layers somewhere new.
	Remote bool
}

// Parse reads layers of properties, of which the later win. The key of each
// fault and notice has the prefix of the layer that gave it.
func Parse(role Role, layers ...Layer) (s *Settings, faults, notices plugin.Faults) {
	props, origin := map[string]string{}, map[string]Layer{}
	for _, layer := range layers {
		for key, value := range layer.Props {
			props[key], origin[key] = value, layer
		}
	}
	o := plugin.NewOptions(props)
	s = Declare(o, role)
	guardLogin(o, layers, origin, s.mechanism != "")
	faults, notices = o.Finish()
	for _, list := range []plugin.Faults{faults, notices} {
		for i, fault := range list {
			layer, given := origin[fault.Key]
			if !given { // only security options are ever demanded
				layer = origin["security.protocol"]
			}
			list[i].Key = layer.Prefix + fault.Key
		}
	}
	return s, faults, notices
}

// guardLogin keeps a remote layer from making the worker hand out its secrets.
func guardLogin(o *plugin.Options, layers []Layer, origin map[string]Layer, logsIn bool) {
	if !logsIn {
		return
	}
	local := map[string]string{}
	for _, layer := range layers {
		for key, value := range layer.Props {
			if !layer.Remote {
				local[key] = strings.TrimSpace(value)
			}
		}
	}
	inherits := func(key string) bool { return local[key] != "" && !origin[key].Remote }
	usesWorkersLogin := inherits(jaasKey) || inherits(clientSecretKey) || inherits(tokenURLKey) && isFileURL(local[tokenURLKey])
	for _, d := range o.Definitions() {
		layer := origin[d.Key]
		value := strings.TrimSpace(layer.Props[d.Key])
		same, given := local[d.Key]
		switch {
		case !layer.Remote || !d.Destination:
		case d.Key == tokenURLKey && isFileURL(value):
			o.Fault(d.Key, "may name a file only in the worker's own configuration")
		case usesWorkersLogin && (!given || value != same):
			o.Fault(d.Key, "would send the worker's Kafka login somewhere else: give the connector a login of its own with %s%s", layer.Prefix, jaasKey)
		}
	}
}
