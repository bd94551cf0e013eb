package api_test

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestATransformIsSwitchedOffByUnlistingIt(t *testing.T) {
	t.Parallel()
	w := start(t, nil)
	config := with(ordersSource(filepath.Join(t.TempDir(), "shop.db")), props{
		"transforms": "drop", "transforms.drop.type": "ReplaceField$Value", "transforms.drop.exclude": "note",
		"transforms.filter.type": "Filter", "transforms.filter.predicate": "excluded", "predicates.excluded.type": "RecordIsTombstone",
	})
	w.Expect(201, "PUT /connectors/c/config", config)
	if log := w.Log(); !strings.Contains(log, "transforms.filter.type has no effect: its alias is not listed in transforms") || strings.Contains(log, "transforms.drop") {
		t.Error(log)
	}
	w.Expect(200, "PATCH /connectors/c/config", props{"transforms": ""})
	for _, slip := range []string{"transforms.dorp.exclude", "transforms.drop.exclude.fields"} {
		w.Expect(400, "PUT /connectors/c/config", with(config, props{slip: "email"}), slip+": is not a known option")
	}
}
