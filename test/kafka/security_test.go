//go:build integration

package kafka_test

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/rig"
)

const (
	secret      = "hunter2-right"
	security    = "org.apache.kafka.common.security."
	plainModule = security + "plain.PlainLoginModule required "
	scramModule = security + "scram.ScramLoginModule required "
	oauthModule = security + "oauthbearer.OAuthBearerLoginModule required "
)

// cluster is a broker with a listener of each kind.
type cluster struct {
	*rig.Kafka
	authority, user tlstest.Identity
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{authority: tlstest.NewAuthority(t, "authority")}
	c.user = c.authority.Issue(t, "alice")
	broker := c.authority.Issue(t, "127.0.0.1")
	plainUsers := plainModule + `user_alice="` + secret + `" user_bob="a \"b\" \\ c;\101";`
	c.Kafka = rig.StartKafka(t, rig.KafkaConfig{
		Listeners: map[string]string{"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "BARE": "SASL_PLAINTEXT"},
		SCRAM:     []string{"SCRAM-SHA-256=[name=alice,password=" + secret + "]", "SCRAM-SHA-512=[name=alice,password=" + secret + "]"},
		Props: rig.Props{
			"ssl.keystore.type": "PEM", "ssl.keystore.location": tlstest.File(t, broker.KeyPEM(t)+broker.CertPEM()),
			"ssl.truststore.type": "PEM", "ssl.truststore.location": tlstest.File(t, c.authority.CertPEM()),

			"listener.name.mutual.ssl.client.auth":               "required",
			"listener.name.bare.sasl.enabled.mechanisms":         "PLAIN",
			"listener.name.bare.plain.sasl.jaas.config":          plainUsers,
			"listener.name.login.sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			"listener.name.login.plain.sasl.jaas.config":         plainUsers,
			"listener.name.login.scram-sha-256.sasl.jaas.config": scramModule + ";",
			"listener.name.login.scram-sha-512.sasl.jaas.config": scramModule + ";",
			"listener.name.login.oauthbearer.sasl.jaas.config":   oauthModule + `unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";`,
		},
	})
	return c
}

func (c *cluster) on(listener, protocol string) rig.Props {
	return rig.Props{"bootstrap.servers": c.Listeners[listener], "security.protocol": protocol, "ssl.truststore.certificates": c.authority.CertPEM()}
}

func (c *cluster) login(mechanism, jaas string) rig.Props {
	return c.on("LOGIN", "SASL_SSL").With(rig.Props{"sasl.mechanism": mechanism, "sasl.jaas.config": jaas})
}

func (c *cluster) password(mechanism, password string) rig.Props {
	module := scramModule
	if mechanism == "PLAIN" {
		module = plainModule
	}
	return c.login(mechanism, module+`username="alice" password="`+password+`";`)
}

// endpoint logs in with a token from a mock of an identity provider.
func (c *cluster) endpoint(t *testing.T, clientSecret, scope string) rig.Props {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != secret {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		encode := base64.RawURLEncoding.EncodeToString
		claims := fmt.Appendf(nil, `{"sub":"app","scope":%q,"exp":%d}`, r.FormValue("scope"), time.Now().Add(time.Hour).Unix())
		fmt.Fprintf(w, `{"access_token":"%s.%s."}`, encode([]byte(`{"alg":"none"}`)), encode(claims))
	}))
	t.Cleanup(provider.Close)
	return c.login("OAUTHBEARER", fmt.Sprintf(`%s clientId="app" clientSecret=%q scope=%q extension_cluster="one";`, oauthModule, clientSecret, scope)).With(rig.Props{
		"sasl.oauthbearer.token.endpoint.url": provider.URL,
		"sasl.login.callback.handler.class":   security + "oauthbearer.OAuthBearerLoginCallbackHandler",
	})
}

// stores has keytool write a trust store, and a key store that also holds the authority, as tutorials make them.
func (c *cluster) stores(t *testing.T, kind, keyPassword string) rig.Props {
	dir := t.TempDir()
	trust, keys := filepath.Join(dir, "trust"), filepath.Join(dir, "keys")
	keytool := func(args ...string) {
		rig.Output(t, exec.Command(rig.JDK(t, "keytool"), append(args, "-noprompt", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC")...), nil)
	}
	source, err := pkcs12.Modern.Encode(c.user.Key, c.user.Cert, []*x509.Certificate{c.authority.Cert}, secret)
	rig.Must(t, err)
	keytool("-importkeystore", "-srckeystore", tlstest.File(t, source), "-srcstorepass", secret, "-srcalias", "1",
		"-destkeystore", keys, "-deststoretype", kind, "-deststorepass", secret, "-destkeypass", keyPassword)
	for _, store := range []string{trust, keys} {
		keytool("-importcert", "-alias", "authority", "-file", tlstest.File(t, c.authority.CertPEM()), "-keystore", store, "-storetype", kind, "-storepass", secret)
	}
	return rig.Props{
		"bootstrap.servers": c.Listeners["MUTUAL"], "security.protocol": "SSL",
		"ssl.truststore.type": kind, "ssl.truststore.location": trust, "ssl.truststore.password": secret,
		"ssl.keystore.type": kind, "ssl.keystore.location": keys, "ssl.keystore.password": secret, "ssl.key.password": keyPassword,
	}
}

func (c *cluster) testLogins(t *testing.T) {
	c.CreateTopic(t, "logins", 1)
	jks, p12 := c.stores(t, "JKS", "another-password"), c.stores(t, "PKCS12", secret)
	for name, props := range map[string]rig.Props{
		"TLS":                      c.on("TLS", "SSL"),
		"TLS 1.2":                  c.on("TLS", "SSL").With(rig.Props{"ssl.enabled.protocols": "TLSv1.2"}),
		"PEM":                      c.on("MUTUAL", "SSL").With(rig.Props{"ssl.keystore.key": c.user.KeyPEM(t), "ssl.keystore.certificate.chain": c.user.CertPEM()}),
		"JKS":                      jks,
		"JKS without a password":   jks.With(rig.Props{"ssl.truststore.password": ""}),
		"one JKS store for all":    jks.With(rig.Props{"ssl.truststore.location": jks["ssl.keystore.location"]}),
		"PKCS12":                   p12,
		"one PKCS12 store for all": p12.With(rig.Props{"ssl.truststore.location": p12["ssl.keystore.location"]}),
		"PLAIN":                    c.password("PLAIN", secret),
		"PLAIN with escapes":       c.login("PLAIN", plainModule+`username=bob password="a \"b\" \\ c;\101";`).With(c.on("BARE", "SASL_PLAINTEXT")),
		"SCRAM-SHA-256":            c.password("SCRAM-SHA-256", secret),
		"SCRAM-SHA-512":            c.password("SCRAM-SHA-512", secret),
		"unsigned token":           c.login("OAUTHBEARER", oauthModule+`unsecuredLoginStringClaim_sub="alice" unsecuredLoginListClaim_scope=",other,kafka";`),
		"client credentials":       c.endpoint(t, secret, "kafka"),
	} {
		t.Run(name, func(t *testing.T) {
			producer := c.client(t, kafka.Producer, props)
			rig.Must(t, producer.Check(patient(t)))
			rig.Must(t, producer.ProduceSync(patient(t), &kgo.Record{Topic: "logins"}).FirstErr())
			rig.Must(t, c.client(t, kafka.Consumer, props, kgo.ConsumeTopics("logins")).PollFetches(patient(t)).Err())
			rig.Must(t, producer.Trouble())
		})
	}
}

func (c *cluster) testFailedLogins(t *testing.T) {
	const wrong = "hunter2-wrong"
	stranger := tlstest.NewAuthority(t, "stranger")
	for name, want := range map[string]struct {
		props rig.Props
		words string
	}{
		"wrong PLAIN password":  {c.password("PLAIN", wrong), "refused the PLAIN login"},
		"wrong SCRAM password":  {c.password("SCRAM-SHA-256", wrong), "refused the SCRAM-SHA-256 login"},
		"wrong client secret":   {c.endpoint(t, wrong, "kafka"), "answered 401"},
		"wrong scope":           {c.endpoint(t, secret, "other"), "rejected the token"},
		"wrong mechanism":       {c.password("SCRAM-SHA-512", secret).With(c.on("BARE", "SASL_PLAINTEXT")), "check sasl.mechanism"},
		"needless login":        {c.password("PLAIN", secret).With(c.on("TLS", "SASL_SSL")), "expects no login"},
		"no login":              {c.on("BARE", "PLAINTEXT"), "SASL_PLAINTEXT"},
		"no TLS":                {c.on("TLS", "PLAINTEXT"), "set security.protocol to SSL"},
		"needless TLS":          {rig.Props{"security.protocol": "SSL"}, "listener uses TLS"},
		"untrusted broker":      {c.on("TLS", "SSL").With(rig.Props{"ssl.truststore.certificates": stranger.CertPEM()}), "not trusted"},
		"no client certificate": {c.on("MUTUAL", "SSL"), "ssl.keystore.location"},
	} {
		t.Run(name, func(t *testing.T) {
			check := func(err error) error {
				line := fmt.Sprint(err)
				if !strings.Contains(line, want.words) || strings.ContainsAny(line, "\n") || strings.Contains(line, "hunter2") || plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage {
					return fmt.Errorf("got %q, want an outage with %q", line, want.words)
				}
				return nil
			}
			err := c.client(t, kafka.Admin, want.props).Check(patient(t))
			t.Log(err)
			rig.Must(t, check(err))
			consumer := c.client(t, kafka.Consumer, want.props, kgo.ConsumeTopics("logins"))
			rig.Eventually(t, "a stuck consumer's trouble", func() error { return check(consumer.Trouble()) })
		})
	}
}
