package api_test

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestRegistryOptionsOfAConverterWithoutOne(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	config := with(ordersSource(filepath.Join(t.TempDir(), "shop.db")), props{
		"key.converter": "StringConverter", "key.converter.schema.registry.url": "https://localhost",
		"key.converter.schema.registry.ssl.truststore.pasword": "x", "key.converter.basic.auth.user.info": "ann:hush",
	})
	w.Expect(201, "PUT /connectors/c/config", config)
	if want := "truststore.pasword has no effect: this converter uses no Schema Registry"; !strings.Contains(w.Log(), want) {
		t.Errorf("the log lacks %q", want)
	}
	expectNoSecret(w)
	w.Expect(400, "PUT /connectors/c/config", with(config, props{"key.converter": "AvroConverter"}), "truststore.pasword: is not a known option")
}
