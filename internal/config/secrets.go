package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

// secretKey catches secrets that no plugin declared: in a family of keys, under a
// misspelt key, or in the config of a class that this build lacks.
var secretKey = regexp.MustCompile(`(?i)(passw(or)?d\d?|passphrase|pwd|secret|secret[._]?(access[._]?)?key|token|credentials|api[._]?key|private[._]?key|keystore\.key|jaas\.config|user\.info)$`)

// embeddedSecrets find a secret inside a longer value; the first group is the secret.
var embeddedSecrets = []*regexp.Regexp{
	regexp.MustCompile(`://[^/:@\s;?]*:([^/\s,]+)@`),                                             // scheme://user:password@host
	regexp.MustCompile(`://[^/:@\s;?\[]*:(\d*[^\d/\s,;?@][^\s,@]*)@`),                            // the same with a bare slash, unless it reads as host:port/path
	regexp.MustCompile(`(?i)[?&][\w.]*(?:password\d?|pwd|secret|token)=([^&]+)`),                 // URL parameter
	regexp.MustCompile(`(?i);\s*[\w.]*(?:password|pwd|secret|token)=(\{(?:[^}]|\}\})*\}|[^;]+)`), // ;property
	regexp.MustCompile(`(?i)^jdbc:oracle:\w+:[^/@]+/(.+)@`),                                      // user/password@host
}

// Secrets knows which parts of one connector's config are secret.
type Secrets struct {
	declared     map[string]bool
	families     []string // the prefixes under which every key that is not declared is secret
	destinations []string
	providers    Providers
}

// NewSecrets learns from the declarations that reading the config gave.
func NewSecrets(definitions []plugin.Definition, providers Providers) Secrets {
	s := Secrets{declared: map[string]bool{}, providers: providers}
	for _, d := range definitions {
		for _, key := range append([]string{d.Key}, d.OldKeys...) {
			s.declared[key] = s.declared[key] || d.Type == plugin.TypePassword
			// A family that says where to connect, such as a driver's properties, is mostly plain settings: there the names tell.
			if d.Prefix && d.Type == plugin.TypePassword && !d.Destination {
				s.families = append(s.families, key)
			}
			if d.Destination {
				s.destinations = append(s.destinations, key)
			}
		}
	}
	return s
}

// inSecretFamily reports whether an option is masked for its prefix alone. Its value
// is not redacted from messages, since it is as likely a plain word such as "json".
func (s Secrets) inSecretFamily(key string) bool {
	_, declared := s.declared[key]
	return !declared && slices.ContainsFunc(s.families, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// spans returns where the secrets in an option's value are, in order.
func (s Secrets) spans(key, value string) (spans [][2]int) {
	if s.declared[key] || secretKey.MatchString(key) {
		spans = append(spans, [2]int{0, len(value)})
	} else {
		// Placeholders hold colons and slashes, which would mislead the patterns.
		plain := placeholder.ReplaceAllStringFunc(value, func(p string) string { return strings.Repeat("x", len(p)) })
		for _, pattern := range embeddedSecrets {
			for _, match := range pattern.FindAllStringSubmatchIndex(plain, -1) {
				spans = append(spans, [2]int{match[2], match[3]})
			}
		}
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return a[0] - b[0] })
	return slices.DeleteFunc(spans, func(span [2]int) bool { return s.revealsNothing(value[span[0]:span[1]]) })
}

// revealsNothing holds for the empty text and for a provider's placeholder.
func (s Secrets) revealsNothing(text string) bool {
	parts := placeholder.FindStringSubmatch(text)
	return text == "" || parts != nil && parts[0] == text && s.providers[parts[1]] != nil
}

// MaskValue returns an option's value with [plugin.Mask] for each inline secret.
func (s Secrets) MaskValue(key, value string) string {
	if s.inSecretFamily(key) && !s.revealsNothing(value) {
		return plugin.Mask
	}
	var masked strings.Builder
	done := 0
	for _, span := range s.spans(key, value) {
		if span[0] >= done {
			masked.WriteString(value[done:span[0]] + plugin.Mask)
		}
		done = max(done, span[1])
	}
	return masked.String() + value[done:]
}

// Mask returns a copy of config that is fit to show.
func (s Secrets) Mask(config map[string]string) map[string]string {
	masked := make(map[string]string, len(config))
	for key, value := range config {
		masked[key] = s.MaskValue(key, value)
	}
	return masked
}

// Unmask takes a config that a client made from a masked copy of stored, and puts the
// secrets back. It refuses to if the client also changed where they would be sent.
// s describes the edited config.
func (s Secrets) Unmask(edited, stored map[string]string, storedSecrets Secrets) (map[string]string, plugin.Faults) {
	shown := storedSecrets.Mask(stored)
	config := maps.Clone(edited)
	moves := movedDestinations(slices.Concat(s.destinations, storedSecrets.destinations), edited, shown)
	var faults plugin.Faults
	for _, key := range slices.Sorted(maps.Keys(edited)) {
		if !strings.Contains(edited[key], plugin.Mask) {
			continue
		}
		if edited[key] != shown[key] {
			faults.Add(key, "holds the mask %s, and the connector has no such value to keep: send the secret itself", plugin.Mask)
		} else if moved := cmp.Or(moves[owner(key)], moves[classKey]); moved != "" {
			faults.Add(key, "is masked, and %s has changed, which decides where it is sent: send the secret itself", moved)
		} else if s.MaskValue(key, stored[key]) != shown[key] {
			faults.Add(key, "is masked, and would be no secret in the new config: send the value itself")
		} else {
			config[key] = stored[key]
		}
	}
	return config, faults
}

const classKey = "connector.class"

// movedDestinations names, for each owner of secrets, a changed option that decides
// where they go. A changed class, which moves them all, is under its own key.
func movedDestinations(destinations []string, edited, shown map[string]string) map[string]string {
	moves := map[string]string{}
	for _, config := range []map[string]string{edited, shown} {
		for _, key := range slices.Sorted(maps.Keys(config)) {
			// An empty value can differ from none: it switches off the check of a host name.
			before, was := shown[key]
			after, is := edited[key]
			steers := func(destination string) bool {
				return key == destination || strings.HasSuffix(destination, ".") && strings.HasPrefix(key, destination) && steersConnection(key)
			}
			if (before != after || was != is) && slices.ContainsFunc(destinations, steers) {
				moves[owner(key)], moves[key] = key, key
			}
		}
	}
	return moves
}

// steersConnection picks from a family of client options those that choose the server or how far it is trusted.
func steersConnection(key string) bool {
	return plugin.GuardsData(key) || addressKey.MatchString(key)
}

var addressKey = regexp.MustCompile(`(?i)server|host|port|url|proxy|socket|auth|binding|encmode`)

// owner is the prefix of the converter or Kafka client that an option belongs to; "" for the connector.
func owner(key string) string {
	for _, prefix := range []string{"key.converter", "value.converter", "header.converter", "producer.override.", "consumer.override.", "admin.override."} {
		if strings.HasPrefix(key, prefix) {
			return prefix
		}
	}
	return ""
}
