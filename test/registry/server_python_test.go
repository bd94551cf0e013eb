//go:build integration

package registry_test

import (
	"testing"

	"github.com/millrace-cdc/millrace/internal/registry/registrytest"
)

func TestConfluentsClientManagesTheRegistry(t *testing.T) {
	if out := string(confluent(t, "server_calls.py", nil, registrytest.Start(t))); out != "done\n" {
		t.Fatalf("the script printed %q", out)
	}
}
