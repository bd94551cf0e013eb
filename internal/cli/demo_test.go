package cli

import (
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/demo"
)

func TestDemoQuotesItsFolderForTheShell(t *testing.T) {
	var out strings.Builder
	introduce(&out, &demo.Shop{WarehousePath: "Jo's shop/warehouse.db"}, addresses{})
	if want := `sqlite3 'Jo'\''s shop/warehouse.db' 'SELECT`; !strings.Contains(out.String(), want) {
		t.Errorf("%s lacks %s", out.String(), want)
	}
}
