package registry_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
	"github.com/millrace-cdc/millrace/internal/registry"
	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
	"github.com/millrace-cdc/millrace/plugin"
)

type config = map[string]string

const secret = "s3cr3t"

func declare(url string, more config) (*registry.Client, plugin.Faults) {
	all := config{"schema.registry.url": url}
	maps.Copy(all, more)
	o := plugin.NewOptions(all)
	c := registry.Declare(o, plugin.ValuePart, avroschema.Format{})
	faults, _ := o.Finish()
	return c, faults
}

func client(t *testing.T, url string, more config) *registry.Client {
	t.Helper()
	c, faults := declare(url, more)
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	return c
}

// write returns the schema in which topic t takes a record with one field of a type.
func write(t *testing.T, c *registry.Client, fieldType string) (*registry.Schema, error) {
	own, err := avroschema.Parse(`{"type":"record","name":"n.R","fields":[{"name":"a","type":"` + fieldType + `"}]}`)
	if err != nil {
		t.Fatal(err)
	}
	return c.ForWriting(t.Context(), "t", own)
}

func wantID(t *testing.T, c *registry.Client, fieldType string, id int) {
	t.Helper()
	if s, err := write(t, c, fieldType); err != nil || s.ID != id {
		t.Fatalf("got %+v, %v, want id %d", s, err, id)
	}
}

func wantError(t *testing.T, err error, class plugin.Class, part string) {
	t.Helper()
	if err == nil || plugin.ClassOf(err, 99) != class || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), secret) {
		t.Errorf("got %v of class %d, want class %d with %q and no secret", err, plugin.ClassOf(err, 99), class, part)
	}
}

func serve(t *testing.T, h http.HandlerFunc) string {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s.URL
}

func answering(t *testing.T, status int, body string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

func TestWhichSchemaIsWritten(t *testing.T) {
	url := registrytest.Start(t)
	manual := func(more config) *registry.Client {
		more["auto.register.schemas"] = "false"
		return client(t, url, more)
	}
	_, err := write(t, manual(config{}), "int")
	wantError(t, err, plugin.ClassBadRecord, "auto.register.schemas")
	wantID(t, client(t, url, nil), "int", 1)
	wantID(t, client(t, url, nil), "long", 2)
	_, err = write(t, client(t, url, nil), "string")
	wantError(t, err, plugin.ClassBadRecord, `subject "t-value"`)

	wantID(t, manual(config{"normalize.schemas": "true"}), "int", 1)
	wantID(t, manual(config{"use.latest.version": "true"}), "int", 2)
	wantID(t, manual(config{"use.schema.id": "2"}), "int", 2)
	_, err = write(t, manual(config{"use.latest.version": "true"}), "double")
	wantError(t, err, plugin.ClassBadRecord, "latest.compatibility.strict")
	_, err = write(t, manual(config{"use.schema.id": "1"}), "long")
	wantError(t, err, plugin.ClassBadRecord, "id.compatibility.strict")
	wantID(t, manual(config{"use.latest.version": "true", "latest.compatibility.strict": "false"}), "double", 2)
	wantID(t, manual(config{"use.schema.id": "1", "id.compatibility.strict": "false"}), "long", 1)

	for _, strategy := range []string{"RecordNameStrategy", "TopicRecordNameStrategy"} {
		wantID(t, client(t, url, config{"value.subject.name.strategy": "io.confluent.kafka.serializers.subject." + strategy}), "int", 1)
	}
	admin, _ := sr.NewClient(sr.URLs(url))
	if subjects, err := admin.Subjects(t.Context()); fmt.Sprint(subjects) != "[n.R t-n.R t-value]" {
		t.Errorf("got %v, %v", subjects, err)
	}
}

func TestReading(t *testing.T) {
	url, ctx := registrytest.Start(t), t.Context()
	admin, _ := sr.NewClient(sr.URLs(url))
	_, _ = admin.CreateSchema(ctx, "a/b", sr.Schema{Schema: `{"type":"fixed","name":"F","size":1}`})
	stored, err := admin.CreateSchema(ctx, "t-value", sr.Schema{Schema: `["null","F"]`, References: []sr.SchemaReference{{Name: "F", Subject: "a/b", Version: 1}}})
	if err != nil {
		t.Fatal(err)
	}
	c := client(t, url, nil)
	guid, _ := new(sr.ConfluentHeader).AppendEncodeGUID(nil, stored.GUID, nil)
	for input, headers := range map[string][]data.RawHeader{
		"\x00\x00\x00\x00\x02payload": {{Name: "__key_schema_id", Value: guid}},
		"payload":                     {{Name: "__value_schema_id", Value: guid}},
		"load":                        {{Name: "__value_schema_id", Value: []byte(string(guid) + "pay")}},
	} {
		id, payload, err := c.Split(&data.Origin{Headers: headers}, []byte(input))
		if err != nil || string(payload) != "payload" {
			t.Fatalf("got %q, %v", payload, err)
		}
		writer, err := c.Writer(ctx, "t", id)
		if err != nil || writer.Parsed.(*avroschema.Schema).Branches[1].Size != 1 {
			t.Fatalf("got %+v, %v", writer, err)
		}
		for topic, version := range map[string]data.Optional[int32]{"t": data.Some[int32](1), "mirrored": {}} {
			if reader, err := c.Reader(ctx, topic, "", writer); err != nil || reader.Version != version {
				t.Errorf("%s: got %+v, %v", topic, reader, err)
			}
		}
	}
	_, err = c.Writer(ctx, "t", registry.ID{Number: 9})
	wantError(t, err, plugin.ClassBadRecord, `subject "t-value": id 9: Schema 9 not found`)
}

func TestAnOutageIsNeverABadRecord(t *testing.T) {
	hangUp := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	echo := `{"error_code":%d,"message":"` + secret + `"}`
	failing := []string{hangUp, answering(t, 200, "<html>"), answering(t, 404, "<html>"), answering(t, 422, fmt.Sprintf(echo, 42205))}
	for _, status := range []int{307, 400, 401, 403, 404, 408, 429, 500, 503} {
		failing = append(failing, answering(t, status, fmt.Sprintf(echo, status)))
	}
	working := registrytest.Start(t)
	for _, url := range failing {
		url = strings.Replace(url, "//", "//"+secret+":"+secret+"@", 1)
		_, err := write(t, client(t, url, nil), "int")
		wantError(t, err, plugin.ClassOutage, "not available")
		_, err = client(t, url, nil).Writer(t.Context(), "t", registry.ID{Number: 1})
		wantError(t, err, plugin.ClassOutage, "not available")
		wantID(t, client(t, url+","+working, nil), "int", 1)
	}
	_, err := write(t, client(t, answering(t, 200, "{}"), nil), "int")
	wantError(t, err, plugin.ClassOutage, "describes no schema")

	stalling := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	_, err = client(t, stalling, config{"http.read.timeout.ms": "10"}).Writer(t.Context(), "t", registry.ID{Number: 1})
	wantError(t, err, plugin.ClassOutage, "timeout")
}

func TestRulesStopTheTask(t *testing.T) {
	for _, kind := range []string{"domainRules", "migrationRules", "encodingRules"} {
		body := `{"id":1,"schema":"\"int\"","ruleSet":{"` + kind + `":[{"name":"pii","type":"ENCRYPT","disabled":%t}]}}`
		c := client(t, answering(t, 200, fmt.Sprintf(body, false)), nil)
		_, err := write(t, c, "int")
		wantError(t, err, plugin.ClassFatal, `ENCRYPT rule "pii"`)
		_, err = c.Writer(t.Context(), "t", registry.ID{Number: 1})
		wantError(t, err, plugin.ClassFatal, "ENCRYPT")
		wantID(t, client(t, answering(t, 200, fmt.Sprintf(body, true)), nil), "int", 1)
	}
}

// guarded serves a registry only to requests with a header.
func guarded(t *testing.T, name, value string) string {
	s := registrytest.Open(t)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(name) != value {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		s.ServeHTTP(w, r)
	})
}

func TestLogins(t *testing.T) {
	basic := guarded(t, "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("me:p@:ss")))
	wantID(t, client(t, strings.Replace(basic, "//", "//me:p%40%3Ass@", 1), nil), "int", 1)
	wantID(t, client(t, basic, config{"basic.auth.credentials.source": "USER_INFO", "basic.auth.user.info": "me:p@:ss"}), "int", 1)
	wantID(t, client(t, basic, config{"schema.registry.basic.auth.user.info": "me:p@:ss"}), "int", 1)
	wantID(t, client(t, guarded(t, "Authorization", "Bearer abc"), config{"bearer.auth.token": "abc"}), "int", 1)
	wantID(t, client(t, guarded(t, "X-Key", "abc"), config{"request.header.X-Key": "abc"}), "int", 1)
}

func TestOAuthTokensAreKeptUntilTheyAreRefused(t *testing.T) {
	var issued atomic.Int32
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if id, password, _ := r.BasicAuth(); id != "me" || password != secret || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "sr" {
			http.Error(w, "wrong login: "+password, http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"t%d","token_type":"bearer","expires_in":3600}`, issued.Add(1))
	})
	login := config{
		"bearer.auth.credentials.source": "OAUTHBEARER", "bearer.auth.issuer.endpoint.url": issuer,
		"bearer.auth.client.id": "me", "bearer.auth.client.secret": secret, "bearer.auth.scope": "sr",
	}
	url := guarded(t, "Authorization", "Bearer t2")
	c := client(t, url, login)
	_, err := write(t, c, "int")
	wantError(t, err, plugin.ClassOutage, "access denied")
	wantID(t, c, "int", 1)
	wantID(t, c, "long", 2)

	login["bearer.auth.client.id"] = "another"
	_, err = write(t, client(t, url, login), "int")
	wantError(t, err, plugin.ClassOutage, "gave no token")
}

func TestTLSAndProxy(t *testing.T) {
	s := registrytest.Open(t)
	secure := httptest.NewTLSServer(s)
	defer secure.Close()
	_, err := write(t, client(t, secure.URL, nil), "int")
	wantError(t, err, plugin.ClassOutage, "certificate")
	wantID(t, client(t, secure.URL, config{
		"schema.registry.ssl.truststore.type":         "PEM",
		"schema.registry.ssl.truststore.certificates": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})),
	}), "int", 1)

	// The registry answers in the proxy's place, and only there.
	proxy, _ := url.Parse(serve(t, s.ServeHTTP))
	wantID(t, client(t, answering(t, 503, ""), config{"proxy.host": proxy.Hostname(), "proxy.port": proxy.Port()}), "int", 1)
}

func TestWrongOptions(t *testing.T) {
	for _, c := range []struct{ key, value string }{
		{"schema.registry.url", ""},
		{"schema.registry.url", "localhost:8081"},
		{"schema.registry.url", "http://me:1/" + secret + "@host"},
		{"basic.auth.user.info", secret},
		{"basic.auth.credentials.source", "SASL_INHERIT"},
		{"rule.executors", "encrypt"},
		{"rule.executors._default_.param.secret", secret},
		{"use.latest.with.metadata", "a=b"},
		{"value.subject.name.strategy", "com.example.Mine"},
		{"value.schema.id.serializer", "io.confluent.kafka.serializers.schema.id.HeaderSchemaIdSerializer"},
		{"schema.registry.ssl.truststore.pasword", secret},
	} {
		if _, faults := declare("http://registry.invalid", config{c.key: c.value}); len(faults) != 1 || faults[0].Key != c.key || strings.Contains(faults.Error(), secret) {
			t.Errorf("%s=%s gave %v", c.key, c.value, faults)
		}
	}
}
