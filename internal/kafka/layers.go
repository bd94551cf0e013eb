package kafka

import "github.com/millrace-cdc/millrace/plugin"

// Layer is one origin of client properties, such as a worker's producer.* keys.
type Layer struct {
	// Prefix stood before each key where the user wrote it. Props lack it.
	Prefix string
	Props  map[string]string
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
