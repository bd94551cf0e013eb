package plugin_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

func declare(config map[string]string) (values string, faults, notices plugin.Faults) {
	o := plugin.NewOptions(config)
	values = fmt.Sprint([]any{
		o.String("url", "", "The address.", plugin.Required),
		o.Int("batch.size", 10, "", plugin.AtLeast(1)),
		o.Bool("auto.create", false, ""),
		o.Choice("mode", "insert", []string{"insert", "UPSERT"}, ""),
		o.List("table.include", "", "", plugin.Formerly("table.whitelist")),
		o.Sub("poll.").Millis("ms", time.Second, ""),
		o.Prefixed("driver.", ""),
	})
	o.Ignore("there is no JVM", "jvm.")
	o.Refuse("it names a Java class", "handler")
	faults, notices = o.Finish()
	return values, faults, notices
}

func TestOptionsAreReadAsPeopleTypeThem(t *testing.T) {
	values, faults, notices := declare(map[string]string{
		"url": " db ", "batch.size": "", "auto.create": "TRUE ", "mode": "upsert", "table.whitelist": "a , b,",
		"poll.ms": "9223372036854775807", "driver.x": "1", "jvm.heap": "1g", "handler": "", "bach.size": "3",
	})
	if want := "[db 10 true UPSERT [a b] 876000h0m0s map[x:1]]"; values != want || faults != nil {
		t.Errorf("got %s, %v", values, faults)
	}
	if want := "jvm.heap: has no effect: there is no JVM\nbach.size: is not a known option and has no effect; did you mean batch.size?"; notices.Error() != want {
		t.Errorf("notices: %v", notices)
	}
}

func TestEveryFaultIsFoundInOnePass(t *testing.T) {
	_, faults, _ := declare(map[string]string{
		"batch.size": "0", "auto.create": "yes", "mode": "merge", "table.include": "a", "table.whitelist": "b",
		"poll.ms": "5s", "handler": "x", "table.inclde.mask": "c", "use.ssl": "true",
	})
	want := []string{
		"url: is required", "batch.size: 0 is too small", `auto.create: "yes" is not allowed: use one of true, false`, "mode: ",
		"table.whitelist: is an older name of table.include", `poll.ms: "5s" is not a whole number`, "handler: is not supported",
		"table.inclde.mask: is not a known option", "use.ssl: is not a known option",
	}
	lines := strings.Split(faults.Error(), "\n")
	for i := range want {
		if len(lines) != len(want) || !strings.HasPrefix(lines[i], want[i]) {
			t.Fatalf("fault %d is not %q:\n%v", i, want[i], faults)
		}
	}
}

func TestSecretIsNeverPrinted(t *testing.T) {
	secret := plugin.NewSecret("hunter22")
	holder := struct{ private plugin.Secret }{secret}
	var out strings.Builder
	fmt.Fprintf(&out, "%v %s %q %#v %+v %#v", secret, secret, secret, secret, holder, holder)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "secret", secret, "holder", holder)
	if strings.Contains(out.String(), "hunter22") || secret.Reveal() != "hunter22" {
		t.Fatal(out.String())
	}
}

func TestOutermostClassWinsThroughWrapping(t *testing.T) {
	cause := errors.New("cause")
	err := fmt.Errorf("writing: %w", plugin.BadRecordAt(3, plugin.Outage(cause)))
	if i, known := plugin.BadIndex(err); plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassBadRecord || i != 3 || !known || !errors.Is(err, cause) {
		t.Fatal(err, i, known)
	}
	if plugin.Outage(nil) != nil || plugin.ClassOf(cause, plugin.ClassOutage) != plugin.ClassOutage {
		t.Fatal("nil or an unmarked error was given a class")
	}
}

func TestPartitionsMatchInAnyOrderAndWidth(t *testing.T) {
	s := data.String
	id := plugin.PartitionID(data.Map([]data.Value{s("a"), data.Int32(1), s("b"), s("x")}))
	if id != plugin.PartitionID(data.Map([]data.Value{s("b"), s("x"), s("a"), data.Int64(1)})) {
		t.Error("order or width matters")
	}
	if id == plugin.PartitionID(data.Map([]data.Value{s("a"), s("1"), s("b"), s("x")})) || plugin.PartitionID(data.Value{}) == plugin.PartitionID(data.Map(nil)) {
		t.Error("different partitions match")
	}
}
