package api_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/plugin"
)

// careless is a source that repeats its password wherever it can, and tells the test which one each run has.
type careless struct {
	url, password string
	runs          chan<- string
}

func carelessType(runs chan<- string) plugin.Plugin {
	return plugin.SourceType{Info: plugin.Info{Class: "Careless"}, New: func(o *plugin.Options) plugin.Source {
		return careless{o.String("url", "", "Where to.", plugin.Destination), o.Secret("pin", "The login.").Reveal(), runs}
	}}
}

func (c careless) Check(context.Context) (plugin.Faults, error) {
	return nil, fmt.Errorf("%s rejects %s", c.url, c.password)
}

func (c careless) Plan(_ context.Context, _ int, assign func([]plugin.TaskConfig)) error {
	assign([]plugin.TaskConfig{{"pin": c.password, "login": "ann/" + c.password, "url": c.url}})
	return nil
}

func (c careless) Run(ctx context.Context, _ plugin.TaskConfig, _ plugin.SourceHost) error {
	c.runs <- c.url + " " + c.password
	_, err := c.Check(ctx)
	return err
}

// expectNoSecret reads all that the worker shows of connector c. Every secret in these tests starts with "hush".
func expectNoSecret(w *apitest.Worker) {
	w.T.Helper()
	shown := w.Log()
	for _, path := range []string{"", "/config", "/status", "/tasks", "/offsets"} {
		shown += w.Expect(200, "GET /connectors/c"+path, nil).Body
	}
	for _, path := range []string{"/connectors?expand=info&expand=status", "/health", "/metrics"} {
		shown += w.Expect(200, "GET "+path, nil).Body
	}
	if before, after, found := strings.Cut(shown, "hush"); found {
		w.T.Errorf("a secret shows: %shush%.40s", before[max(0, len(before)-200):], after)
	}
}

func TestMaskedConfigKeepsItsSecrets(t *testing.T) {
	t.Parallel()
	runs := make(chan string, 100)
	w := start(t, nil, carelessType(runs))
	const put, patch, validate = "PUT /connectors/c/config", "PATCH /connectors/c/config", "PUT /connector-plugins/Careless/config/validate"
	step := func(code int, request string, body any, wantRun string) {
		t.Helper()
		if reply := w.Expect(code, request, body); reply.Has("hush") {
			t.Errorf("%s: %s", request, reply.Body)
		}
		w.Await("/connectors/c/status", "rejects [hidden]")
		if got := <-runs; got != wantRun {
			t.Errorf("%s: the task got %q, want %q", request, got, wantRun)
		}
		expectNoSecret(w)
	}
	const first = "db://ann:hush-url@one hush-pin"
	step(201, put, props{"connector.class": "Careless", "url": "db://ann:hush-url@one", "pin": "hush-pin"}, first)
	masked := w.Config("c")
	step(200, put, with(masked, props{"tasks.max": "2"}), first)
	step(200, patch, props{"tasks.max": "3"}, first)
	w.Expect(200, validate, masked, "db://ann:[hidden]@one rejects [hidden]")

	w.Expect(400, put, with(masked, props{"url": "db://ann:[hidden]@two"}), "url: holds the mask")
	w.Expect(400, put, with(masked, props{"url": "db://two"}), "pin: is masked, and url has changed")
	w.Expect(400, patch, props{"url": "db://two"}, "pin: is masked, and url has changed")
	w.Expect(400, patch, `{"url":null}`, "pin: is masked")
	w.Expect(400, patch, props{"note": "[hidden]"}, "note: holds the mask")
	w.Expect(400, "PUT /connectors/copy/config", with(masked, props{"name": "copy"}), "no such value to keep")
	if reply := w.Expect(200, validate, with(masked, props{"url": "db://two"}), "url has changed"); reply.Has("rejects") {
		t.Error("validation connected to the new destination")
	}
	step(200, patch, props{"url": "db://two", "pin": "hush-new"}, "db://two hush-new")
}

func TestSecretsOfBuiltInPlugins(t *testing.T) {
	t.Parallel()
	w := start(t, nil, carelessType(nil))
	w.Expect(201, "POST /connectors", map[string]any{"name": "c", "initial_state": "STOPPED", "config": props{
		"connector.class": "JdbcSourceConnector", "mode": "bulk", "topic.prefix": "t", "query.masked": "SELECT 'hush'",
		"connection.url": "jdbc:postgresql://localhost/shop?password=hush1", "connection.user": "ann", "connection.password": "hush2",
		"value.converter": "AvroConverter", "value.converter.schema.registry.url": "http://ann:hush3@localhost",
		"value.converter.basic.auth.credentials.source": "USER_INFO", "value.converter.basic.auth.user.info": "ann:hush4",
		"value.converter.request.header.X-Tenant": "hush5",
		"producer.override.security.protocol":     "SASL_SSL", "producer.override.sasl.mechanism": "PLAIN",
		"producer.override.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required username="ann" password="hush6";`,
		"conection.password":                 "hush7",
		"connection.sslmode":                 "require", "connection.sslpassword": "hush8",
	}})
	expectNoSecret(w)
	masked := w.Config("c")
	if masked["connection.user"] != "ann" || masked["connection.sslmode"] != "require" || masked["connection.url"] != "jdbc:postgresql://localhost/shop?password=[hidden]" {
		t.Errorf("too much is masked: %v", masked)
	}
	for _, move := range []props{
		{"connector.class": "Careless"},
		{"connection.url": "jdbc:postgresql://elsewhere/shop"},
		{"connection.sslmode": "disable"},
		{"connection.channelBinding": "disable"},
		{"value.converter": "JsonConverter"},
		{"value.converter.schema.registry.url": "http://elsewhere"},
		{"value.converter.proxy.host": "elsewhere", "value.converter.proxy.port": "80"},
		{"value.converter.schema.registry.ssl.endpoint.identification.algorithm": ""},
		{"producer.override.bootstrap.servers": "elsewhere:9092"},
		{"producer.override.security.protocol": "SASL_PLAINTEXT"},
	} {
		w.Expect(400, "PUT /connectors/c/config", with(masked, move), "decides where it is sent")
		w.Expect(400, "PATCH /connectors/c/config", move, "decides where it is sent")
	}
	harmless := props{"poll.interval.ms": "7", "producer.override.linger.ms": "7", "value.converter.auto.register.schemas": "false"}
	w.Expect(200, "PUT /connectors/c/config", with(masked, harmless))
	if got := w.Config("c"); !maps.Equal(got, with(masked, harmless)) {
		t.Errorf("after a harmless edit: %v", got)
	}
}

func TestProviders(t *testing.T) {
	t.Parallel()
	allowed, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside.properties")
	file := filepath.Join(allowed, "db.properties")
	write := func(path, pin string) { apitest.Must(t, os.WriteFile(path, []byte("pin="+pin), 0o600)) }
	write(file, "hush-old")
	write(outside, "hush-outside")
	apitest.Must(t, os.Symlink(outside, filepath.Join(allowed, "link")))
	runs := make(chan string, 100)
	w := start(t, props{
		"config.providers": "file,dir,env", "config.providers.file.class": "FileConfigProvider", "config.providers.file.param.allowed.paths": allowed,
		"config.providers.dir.class": "DirectoryConfigProvider", "config.providers.env.class": "EnvVarConfigProvider",
	}, carelessType(runs))
	config := func(pin string) props {
		return props{"connector.class": "Careless", "name": "c", "url": "db", "pin": pin}
	}

	up, err := filepath.Rel(allowed, outside)
	apitest.Must(t, err)
	for _, placeholder := range []string{
		"${file:" + outside + ":pin}", "${file:" + allowed + "/" + up + ":pin}", "${file:" + allowed + "/link:pin}",
		"${dir:" + allowed + ":db.properties}", "${env:MILLRACE_TEST_UNSET}",
	} {
		w.Expect(400, "PUT /connectors/c/config", config(placeholder), "is not allowed")
		w.Expect(200, "PUT /connector-plugins/Careless/config/validate", config(placeholder), "is not allowed")
	}

	placeholder := "${file:" + file + ":pin}"
	w.Expect(201, "PUT /connectors/c/config", config(placeholder), placeholder)
	w.Await("/connectors/c/status", "db rejects "+placeholder)
	write(file, "hush-rotated")
	w.Expect(204, "POST /connectors/c/tasks/0/restart", nil)
	if first, second := <-runs, <-runs; first != "db hush-old" || second != "db hush-rotated" {
		t.Errorf("the runs got %q and %q", first, second)
	}
	w.Await("/connectors/c/status", "db rejects "+placeholder)
	expectNoSecret(w)

	// Planning again puts the new secret in the task's config.
	w.Expect(204, "POST /connectors/c/restart", nil)
	<-runs
	w.Await("/connectors/c/status", "db rejects "+placeholder)
	expectNoSecret(w)

	// That secret is now neither the config's first nor the provider's current one.
	write(file, "hush-third")
	w.Expect(200, "GET /connectors/c/tasks", nil, "ann/"+placeholder)
	expectNoSecret(w)
}
