package spec_test

import (
	"testing"

	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

func TestOnlyAClientsConfigProvidersHaveNoEffect(t *testing.T) {
	_, reading := spec.ReadWorker(map[string]string{
		"bootstrap.servers": "localhost:9092", "offset.storage.file.filename": "offsets",
		"config.providers": "env", "config.providers.env.class": "EnvVarConfigProvider", "producer.config.providers": "env",
	}, spec.Catalog{}, func(*plugin.Options) {})
	if len(reading.Notices) != 1 || reading.Notices[0].Key != "producer.config.providers" {
		t.Errorf("the notices are %v", reading.Notices)
	}
}
