package mongodb

import (
	"crypto/tls"
	"maps"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/millrace-cdc/millrace/internal/tlsconf"
	"github.com/millrace-cdc/millrace/plugin"
)

// URI is a checked connection string.
type URI struct {
	// SRV says that the scheme is mongodb+srv.
	SRV bool
	// Hosts are as written.
	Hosts []string
	// ReplicaSet is the name that the string asks for, or "".
	ReplicaSet string
	// AuthSource is the database that the string names for the login, or "".
	AuthSource string
	// TLS says that the string asks for TLS.
	TLS bool

	key         string
	text        plugin.Secret
	anyHostName bool
}

// ParseURI checks the connection string that option key holds. It looks up no name.
func ParseURI(o *plugin.Options, key, text string) URI {
	u := URI{key: key, text: plugin.NewSecret(text)}
	rest, srv := strings.CutPrefix(text, "mongodb+srv://")
	if u.SRV = srv; srv {
		text = "mongodb://" + rest // the driver's parser would ask DNS
	}
	parsed, err := connstring.Parse(text)
	if err != nil || len(parsed.Hosts) == 0 {
		// The parser's message may quote a piece of the password.
		o.Fault(key, "is not a valid connection string: write mongodb://[user:password@]host:port[,host:port]/?option=value, with any of :/?#[]@%% in the user and password percent-encoded")
		return u
	}
	u.Hosts, u.ReplicaSet, u.TLS = parsed.Hosts, parsed.ReplicaSet, parsed.SSL || srv && !parsed.SSLSet
	if parsed.AuthSourceSet {
		u.AuthSource = parsed.AuthSource
	}
	for _, name := range slices.Sorted(maps.Keys(parsed.UnknownOptions)) {
		switch {
		case name == "tlsallowinvalidhostnames" || name == "sslinvalidhostnameallowed":
			u.anyHostName = strings.EqualFold(parsed.UnknownOptions[name][0], "true")
		case plugin.GuardsData(name) || strings.HasPrefix(name, "proxy"):
			o.Fault(key, "has the option %s, which is not supported: correct or remove it", name)
		default:
			o.Notice(key, "has the option %s, which has no effect", name)
		}
	}
	return u
}

// Store is a key store or trust store as a connector's options give it.
type Store struct {
	// Key is the option that holds Path.
	Key      string
	Path     string
	Password plugin.Secret
	// Type is PEM, or else JKS and PKCS12 are both read.
	Type string
}

// LoadTLS reads the stores, either of which may have no path. With anyHostName,
// or the like option in the URI, a trusted certificate need not name the host.
func (u URI) LoadTLS(o *plugin.Options, trust, keys Store, anyHostName bool) *tls.Config {
	config := map[string]string{}
	stores := map[string]Store{"ssl.truststore.": trust, "ssl.keystore.": keys}
	for prefix, store := range stores {
		if store.Path != "" {
			config[prefix+"location"], config[prefix+"password"], config[prefix+"type"] = store.Path, store.Password.Reveal(), store.Type
		}
	}
	if anyHostName || u.anyHostName {
		config["ssl.endpoint.identification.algorithm"] = ""
	}
	kafkaStyle := plugin.NewOptions(config)
	settings := tlsconf.Declare(kafkaStyle)
	faults, _ := kafkaStyle.Finish()
	for _, fault := range faults {
		key := keys.Key
		if strings.HasPrefix(fault.Key, "ssl.truststore.") {
			key = trust.Key
		}
		o.Fault(key, "%s", fault.Message)
	}
	return settings.Client()
}
