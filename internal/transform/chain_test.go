package transform_test

import (
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

const orderJSON = `{"id":1048576,"customer":4211,"email":"someone@example.com","status":"shipped","note":"leave at the door","total":19.99,"paid":true,"created":1718409600000}`

// orders returns one row of eight columns in each form that a record can have.
func orders(t testing.TB) map[string]data.Record {
	raw := fromJSON(t, orderJSON)
	decoded := raw
	decoded.Key, decoded.Value = data.Map(raw.Value.Items()), data.Map(raw.Value.Items())
	typed := row(
		column{"id", data.Spec{Type: data.TypeInt64}, data.Int64(1048576)},
		column{"customer", data.Spec{Type: data.TypeInt32}, data.Int32(4211)},
		text("email", "someone@example.com"), text("status", "shipped"), text("note", "leave at the door"),
		column{"total", data.DecimalSpec(2), data.NewDecimal(1999, 2).Value()},
		column{"paid", data.Spec{Type: data.TypeBoolean}, data.Bool(true)},
		column{"created", data.TimestampSpec(), data.Instant(1718409600000)},
	)
	typed.KeySchema, typed.Key = typed.ValueSchema, typed.Value
	return map[string]data.Record{"struct": typed, "map": decoded, "json": raw}
}

// chain returns a function that passes rec through the transforms.
func chain(t testing.TB, rec data.Record, descriptions ...string) func() {
	var steps []plugin.Transform
	for _, description := range descriptions {
		steps = append(steps, configured(t, description))
	}
	rec.Timestamp = data.Some[int64](1718409600000)
	records, slab := append(make([]data.Record, 0, len(steps)+1), rec), new(data.Slab)
	return func() {
		for i, step := range steps {
			if _, err := step.Apply(records[:i+1], &records[:i+1][i], slab); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func BenchmarkChainOfFour(b *testing.B) {
	for _, form := range []string{"struct", "map", "json"} {
		b.Run(form, func(b *testing.B) {
			run := chain(b, orders(b)[form], "InsertField$Value static.field=origin static.value=shop", "ReplaceField$Value exclude=note renames=customer:customer_id",
				"MaskField$Value fields=email", `RegexRouter regex=shop\.public\.(.*) replacement=$1`)
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}

// A slab's blocks come to less than one allocation a record, which AllocsPerRun rounds down.
func TestRecordsCostNoAllocation(t *testing.T) {
	for _, description := range []string{
		"Cast$Value spec=id:string,total:float64,created:string,paid:int8", "ExtractField$Value field=id", "Flatten$Value", "HoistField$Value field=row",
		"HeaderFrom$Key fields=id headers=id operation=move", "InsertField$Key topic.field=topic", "MaskField$Value fields=email,total", "ReplaceField$Key renames=id:key",
		"TimestampConverter$Value field=created target.type=string format=yyyy-MM-dd", "ValueToKey fields=id,email", "InsertHeader header=a value.literal=b",
		"DropHeaders headers=a", "RegexRouter regex=(.*) replacement=x$1", "TimestampRouter",
	} {
		for _, form := range []string{"struct", "map"} {
			if n := testing.AllocsPerRun(200, chain(t, orders(t)[form], description)); n > 0 {
				t.Errorf("%s on a %s: %v allocations", description, form, n)
			}
		}
	}
}
