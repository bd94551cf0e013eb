//go:build integration

package packages_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace"
	"github.com/millrace-cdc/millrace/internal/api"
	"github.com/millrace-cdc/millrace/internal/api/apitest"
	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/test/rig"
)

// No container can run here. These tests check the files with their own tools, and the configs in them with ours.

func declareAPIs(o *plugin.Options) {
	api.Declare(o)
	engine.Declare(o)
}

func sound(t *testing.T, what string, reading spec.Reading) {
	t.Helper()
	if len(reading.Faults) > 0 || len(reading.Notices) > 0 {
		t.Errorf("%s: faults %v, notices %v", what, reading.Faults, reading.Notices)
	}
}

func read(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(append([]string{rig.Root(t)}, path...)...))
	rig.Must(t, err)
	return string(text)
}

func TestComposeFiles(t *testing.T) {
	compose, dir := filepath.Join(rig.Conda(t, "docker-compose=5.5.1"), "bin", "docker-compose"), filepath.Join(rig.Root(t), "packaging", "compose")
	for _, name := range []string{"couchbase", "sql", "mongodb", "sqlserver", "qlik"} {
		var project struct {
			Services map[string]struct {
				Command     []string
				Environment map[string]string
				Volumes     []struct{ Source, Target string }
			}
		}
		rig.Must(t, json.Unmarshal([]byte(run(t, dir, nil, compose, "--file", name+".yaml", "config", "--format", "json")), &project))
		service := project.Services["millrace"]
		for variable, value := range service.Environment {
			t.Setenv(variable, value)
		}
		var worker *spec.Worker
		for _, path := range service.Command[1:] {
			for _, volume := range service.Volumes {
				if rest, inside := strings.CutPrefix(path, volume.Target+"/"); inside {
					path = filepath.Join(volume.Source, rest)
				}
			}
			var reading spec.Reading
			switch _, err := os.Stat(path); {
			case err != nil || config.IsScript(path):
				rig.Must(t, err)
			case worker == nil:
				props, err := config.ReadProperties(path)
				rig.Must(t, err)
				worker, reading = spec.ReadWorker(props, millrace.Plugins(), declareAPIs)
			default:
				connector, err := config.ReadConnector(path)
				rig.Must(t, err)
				_, reading = worker.ReadConnector(connector.Config, config.FromFile)
			}
			sound(t, path, reading)
		}
	}
}

func TestManifestAndDebConfigs(t *testing.T) {
	python := rig.Python(t, "kubernetes-validate==1.37.0")
	run(t, rig.Root(t), nil, filepath.Join(filepath.Dir(python), "kubernetes-validate"), "--strict", "packaging/kubernetes.yaml")

	users := rig.Props{"admin": "test-only"}.File(t)
	variables := regexp.MustCompile(`(?m)^ENV (CONNECT_.*)$`).FindStringSubmatch(read(t, "Dockerfile"))[1:]
	for _, match := range regexp.MustCompile(`\{name: (CONNECT_\w+), value: "?([^"}]*)`).FindAllStringSubmatch(read(t, "packaging", "kubernetes.yaml"), -1) {
		variables = append(variables, match[1]+"="+strings.Replace(match[2], "/etc/millrace/users.properties", users, 1))
	}
	_, reading := spec.ReadDistributedWorker(config.FromEnvironment(variables), millrace.Plugins(), declareAPIs)
	reading.Notices = slices.DeleteFunc(reading.Notices, func(n plugin.Fault) bool { return n.Key == "listeners" }) // no TLS, as its comment says
	sound(t, "the manifest", reading)

	props, err := config.ReadProperties(filepath.Join(rig.Root(t), "packaging", "deb", "worker.properties"))
	rig.Must(t, err)
	_, reading = spec.ReadDistributedWorker(props, millrace.Plugins(), declareAPIs)
	sound(t, "the .deb", reading)
}

// Prometheus scrapes the demo, which has a source, a sink and a query, and so every metric.
func TestAlertsAndDashboard(t *testing.T) {
	port, address, dir := fmt.Sprint(rig.FreePort(t)), rig.FreeAddr(t), t.TempDir()
	rig.Start(t, "the demo", rig.Millrace(t, "demo", "--data", t.TempDir(), "--port", port, "--kafka-port", "0", "--registry-port", "0", "--sql-port", "0"))
	settings := fmt.Sprintf("{global: {scrape_interval: 1s}, rule_files: [%q], scrape_configs: [{job_name: millrace, static_configs: [{targets: ['127.0.0.1:%s']}]}]}",
		filepath.Join(rig.Root(t), "packaging", "monitoring", "alerts.yaml"), port)
	rig.Must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(settings), 0o600))
	cmd := exec.Command(filepath.Join(rig.Conda(t, "prometheus=2.34.0"), "bin", "prometheus"), "--web.listen-address", address)
	cmd.Dir = dir
	rig.Start(t, "Prometheus", cmd).WaitForLog(t, "Server is ready") // which it never is with a faulty rule

	queries := regexp.MustCompile(`\bmillrace_\w+`).FindAllString(read(t, "packaging", "monitoring", "alerts.yaml"), -1)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	rig.Must(t, json.Unmarshal([]byte(read(t, "packaging", "monitoring", "dashboard.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$__rate_interval", "1m", "$connector", ".*").Replace(target.Expr))
		}
	}
	for _, query := range queries {
		apitest.Client{T: t, URL: "http://" + address}.Await("/api/v1/query?query="+url.QueryEscape(query), `"value":[`)
	}
}
