// Package registrytest runs the embedded registry for tests.
package registrytest

import (
	"log/slog"
	"maps"
	"net/http/httptest"
	"testing"

	"github.com/millrace-cdc/millrace/internal/kafka/broker"
	"github.com/millrace-cdc/millrace/internal/registry/server"
	"github.com/millrace-cdc/millrace/plugin"
)

// Open returns an empty registry, on a broker in memory, that lasts until t ends.
func Open(t testing.TB, formats ...server.Format) *server.Server {
	t.Helper()
	b, err := broker.Start(broker.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	s, err := server.Open(t.Context(), []string{b.Addr()}, slog.Default(), formats...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Start serves such a registry on loopback, and returns its URL.
func Start(t testing.TB, formats ...server.Format) string {
	t.Helper()
	listener := httptest.NewServer(Open(t, formats...))
	t.Cleanup(listener.Close)
	return listener.URL
}

// Converter returns a value converter on the registry at url. It fails t on a wrong config.
func Converter(t testing.TB, typ plugin.ConverterType, url string, config map[string]string) plugin.Converter {
	t.Helper()
	all := map[string]string{"schema.registry.url": url}
	maps.Copy(all, config)
	o := plugin.NewOptions(all)
	converter := typ.New(o, plugin.ValuePart)
	if faults, _ := o.Finish(); len(faults) > 0 {
		t.Fatal(faults)
	}
	return converter
}
