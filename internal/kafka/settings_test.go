package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/millrace-cdc/millrace/plugin"
)

type props = map[string]string

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func with(base, more props) props {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}

func newClient(t *testing.T, role Role, config props, extra ...kgo.Opt) *Client {
	t.Helper()
	s, faults, _ := Parse(role, Layer{Props: config})
	must(t, faults.Err())
	client, err := s.NewClient(slog.New(slog.DiscardHandler), extra...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestLayers(t *testing.T) {
	s, faults, notices := Parse(Producer,
		Layer{Props: props{"client.id": "default", "bootstrap.servers": "SSL://a:1, [::1]:2", "acks": "2"}},
		Layer{Prefix: "producer.", Props: props{"client.id": "worker", "batch.size": "16384", "security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN"}},
		Layer{Prefix: "producer.override.", Props: props{"acks": "3", "linger": "5", "ssl.trustore.location": "x"}})
	keys := func(list plugin.Faults) (keys []string) {
		for _, f := range list {
			keys = append(keys, f.Key)
		}
		return keys
	}
	got := fmt.Sprint(s.ClientID, s.Brokers, keys(faults), keys(notices))
	want := "worker[a:1 [::1]:2] [producer.sasl.jaas.config producer.override.acks producer.override.ssl.trustore.location] [producer.batch.size producer.override.linger]"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestFaults(t *testing.T) {
	login := func(mechanism, jaas string) props {
		return props{"security.protocol": "SASL_PLAINTEXT", mechanismKey: mechanism, jaasKey: jaas}
	}
	for _, c := range []struct {
		role      Role
		config    props
		key, text string
	}{
		{Admin, props{"bootstrap.servers": "kafka"}, "bootstrap.servers", "host:port"},
		{Admin, props{"bootstrap.servers": "me:hunter2@kafka:9092"}, "bootstrap.servers", "host:port"},
		{Admin, props{"bootstrap.servers": ""}, "bootstrap.servers", "is empty"},
		{Producer, props{"acks": "1", "enable.idempotence": "true"}, "enable.idempotence", "acks=all"},
		{Producer, props{"partitioner.class": "com.example.P"}, "partitioner.class", "not supported"},
		{Consumer, props{"interceptor.classes": "com.example.I"}, "interceptor.classes", "not supported"},
		{Consumer, props{"auto.offset.reset": "by_duration:PT"}, "auto.offset.reset", "ISO 8601"},
		{Consumer, props{"session.timeout.ms": "2000", "heartbeat.interval.ms": "3000"}, "heartbeat.interval.ms", "less than"},
		{Consumer, props{"partition.assignment.strategy": "com.example.A"}, "partition.assignment.strategy", "RangeAssignor"},
		{Admin, login("GSSAPI", ""), mechanismKey, "GSSAPI is not supported"},
		{Admin, login("", ""), mechanismKey, "GSSAPI"},
		{Admin, login("SCRAM-SHA-512", ""), jaasKey, "ScramLoginModule required"},
		{Admin, login("PLAIN", plainModule+` required password="hunter2";`), jaasKey, "username"},
		{Admin, login("PLAIN", plainModule+` required username="a" password="hunter2"`), jaasKey, "semicolon"},
		{Admin, login("PLAIN", plainModule+` required username="a" password="a"hunter2";`), jaasKey, "equals sign"},
		{Admin, login("PLAIN", `hunter2 required;`), jaasKey, "does not serve PLAIN"},
		{Admin, login("OAUTHBEARER", oauthModule+` required;`), tokenURLKey, "is required"},
		{Admin, with(login("OAUTHBEARER", oauthModule+` required;`), props{tokenURLKey: "https://localhost/token"}), jaasKey, "clientSecret"},
		{Admin, login("OAUTHBEARER", oauthModule+` required unsecuredLoginStringClaim_sub=a unsecuredLoginExtension_auth=hunter2;`), jaasKey, "extension"},
		{Admin, with(login("PLAIN", plainModule+` required username=a password=hunter2;`), props{clientHandlerKey: "com.example.H"}), clientHandlerKey, "not supported"},
	} {
		_, faults, _ := Parse(c.role, Layer{Props: c.config})
		if len(faults) != 1 || faults[0].Key != c.key || !strings.Contains(faults[0].Message, c.text) || strings.Contains(faults.Error(), "hunter2") {
			t.Errorf("want %s: %s, got %v", c.key, c.text, faults)
		}
	}
}

// What Parse accepts, franz-go must accept too, or a fault would show late and without its key.
func TestEdgeValuesAreFaultsOrWork(t *testing.T) {
	for _, role := range []Role{Producer, Consumer, Admin} {
		o := plugin.NewOptions(nil)
		Declare(o, role)
		for _, d := range o.Definitions() {
			values := d.Choices
			switch d.Type {
			case plugin.TypeInt, plugin.TypeLong:
				values = []string{"-1", "0", "1", "100", "1024", "2147483647", "9223372036854775807"}
			case plugin.TypeBoolean:
				values = []string{"true", "false"}
			}
			for _, value := range values {
				s, faults, _ := Parse(role, Layer{Props: props{d.Key: value}})
				if len(faults) > 0 {
					continue
				}
				if err := kgo.ValidateOpts(s.options...); err != nil {
					t.Errorf("%s=%s: %v", d.Key, value, err)
				}
			}
		}
	}
}

func TestByDuration(t *testing.T) {
	if age, ok := parseByDuration("by_duration:P1DT2H3M4.5S"); !ok || age != 26*time.Hour+3*time.Minute+4500*time.Millisecond {
		t.Errorf("got %v, %t", age, ok)
	}
}

func TestJAAS(t *testing.T) {
	entry, err := parseJAAS("/* a note */ a.B$c REQUIRED // another\n plain=word-1 spaced = 'it\"s' \"quoted.name\"=\"a\\\"b\\\\c\\t\\101\\z;//é\" empty=\"\" ; ")
	must(t, err)
	want := &jaasEntry{"a.B$c", props{"plain": "word-1", "spaced": `it"s`, "quoted.name": "a\"b\\c\tAz;//é", "empty": ""}}
	if !reflect.DeepEqual(entry, want) {
		t.Errorf("got %q", entry)
	}
	for _, text := range []string{"", "M", "M needed;", "M required a;", "M required a=;", `M required a="b;`, `M required a="b\`, "M required; N required;", "M required /*"} {
		if _, err := parseJAAS(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.String().Draw(t, "password")
		entry, err := parseJAAS(`M required password="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(password) + `";`)
		if err != nil || entry.options["password"] != password {
			t.Fatalf("got %q, %v", entry, err)
		}
	})
}

func TestClassify(t *testing.T) {
	for class, errs := range map[plugin.Class][]error{
		plugin.ClassOutage: {io.EOF, kerr.NotEnoughReplicas, kerr.UnknownTopicOrPartition, kerr.SaslAuthenticationFailed, kerr.RebalanceInProgress,
			&kadm.AuthError{Err: kerr.TopicAuthorizationFailed}, &kgo.ErrGroupSession{Err: kerr.GroupAuthorizationFailed}},
		plugin.ClassFatal:     {kerr.OffsetOutOfRange, kerr.MessageTooLarge, kerr.InvalidTopicException, kerr.FencedInstanceID, &kgo.ErrDataLoss{}, plugin.Fatal(io.EOF)},
		plugin.ClassBadRecord: {plugin.BadRecord(kerr.MessageTooLarge)},
	} {
		for _, err := range errs {
			classed := Classify(fmt.Errorf("wrapped: %w", err))
			if got := plugin.ClassOf(classed, 99); got != class || !errors.Is(classed, err) {
				t.Errorf("%v has class %d, want %d", err, got, class)
			}
		}
	}
	if err := Classify(nil); err != nil {
		t.Errorf("nil became %v", err)
	}
}

func TestConfluentsMonitoringIsAcceptedWithANotice(t *testing.T) {
	_, faults, notices := Parse(Producer, Layer{Props: props{
		"interceptor.classes":                                "io.confluent.monitoring.clients.interceptor.MonitoringProducerInterceptor",
		"confluent.monitoring.interceptor.security.protocol": "SSL",
	}})
	if len(faults) != 0 || len(notices) != 2 {
		t.Fatalf("faults: %v; notices: %v", faults, notices)
	}
}
