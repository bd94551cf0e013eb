package config_test

import (
	"maps"
	"testing"

	"github.com/millrace-cdc/millrace/internal/config"
)

func TestFromEnvironment(t *testing.T) {
	got := config.FromEnvironment([]string{
		"CONNECT_GROUP_ID=a=b", "GROUP_ID=loses", "BOOTSTRAP_SERVERS=k:9092", "CONNECT_A__B___C_D=", "CONNECT_REST_PORT=80", "HOME=/root",
		"CONNECT_LOG4J_ROOT_LOGLEVEL=INFO", "CONNECT_PORT=tcp://10.0.0.1:8083", "CONNECT_PORT_8083_TCP_ADDR=10.0.0.1", "CONNECT_SERVICE_HOST=10.0.0.1",
	})
	if want := map[string]string{"group.id": "a=b", "bootstrap.servers": "k:9092", "a_b-c.d": "", "rest.port": "80"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
