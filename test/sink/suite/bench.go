package suite

import (
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/jsonconv"
	"github.com/millrace-cdc/millrace/internal/sink/jdbc"
)

// Benchmark writes new rows of eight columns in batches of several sizes. As a
// replica, every tenth record deletes an earlier row. An operation is a record.
func Benchmark(b *testing.B, connection Props, db *sql.DB) {
	row := Struct("id", data.TypeInt64, "quantity", data.TypeInt32, "name", data.TypeString, "email", data.TypeString,
		"price", Optional(data.DecimalSpec(2)), "paid", data.TypeBoolean, "at", Optional(data.TimestampSpec()), "weight", data.TypeFloat64)
	for _, mode := range []string{"insert", "upsert", "replica", "schemaless", "envelope"} {
		for _, size := range []int{10, 1000, 5000, 30_000} {
			b.Run(fmt.Sprint(mode, "/", size), func(b *testing.B) {
				_, err := db.Exec("DROP TABLE IF EXISTS orders")
				must(b, err)
				config := map[string]Props{"insert": {"insert.mode": "insert"}, "replica": Replica()}[mode]
				task := Open(b, Configure(b, jdbc.Type(), connection, Automatic(), Upserts(), config))
				records := make([]data.Record, size)
				for i := range records {
					records[i] = Keyed(-1, Record("orders", row, -1, data.Int32(int32(i)), fmt.Sprint("customer ", i), fmt.Sprintf("customer%d@example.com", i),
						data.NewDecimal(int64(i)*199, 2).Value(), data.Bool(i%2 == 0), data.Instant(1.7e12+int64(i)), data.Float64(float64(i)/8)))
				}
				must(b, task.Write(b.Context(), records[:1]))
				if mode == "envelope" {
					task = openDebezium(b, connection, Props{"insert.mode": "upsert", "primary.key.mode": "record_value", "primary.key.fields": "id"})
				}
				for i := range records {
					switch r := &records[i]; mode {
					case "schemaless":
						text, err := jsonconv.Compile(row, jsonconv.Options{NumericDecimals: true}).Append(nil, r.Value)
						must(b, err)
						*r = JSON(r.Topic, strings.Replace(string(text), "-1", strings.Repeat(" ", idWidth-1)+"0", 1))
					case "envelope":
						r.ValueSchema, r.Value = Struct("before", row, "after", row, "op", data.TypeString), Fields(nil, r.Value, "c")
					}
				}
				for i := 9; mode == "replica" && i < size; i += 10 {
					records[i] = Tombstone("orders", 0)
				}
				b.ReportAllocs()
				b.ResetTimer()
				start := cpuNanos(b)
				for done := 0; done < b.N; done += size {
					batch := records[:min(size, b.N-done)]
					for i := range batch {
						renumber(&batch[i], int64(done+i))
					}
					must(b, task.Write(b.Context(), batch))
				}
				b.ReportMetric(float64(cpuNanos(b)-start)/float64(b.N), "cpu-ns/row")
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "rows/s")
			})
		}
	}
}

// idWidth is the room that a schemaless record has for its id.
const idWidth = 12

// renumber gives a record another id in place, which costs next to nothing.
func renumber(r *data.Record, id int64) {
	switch r.Key = data.Int64(id); {
	case r.Value.IsNull():
		r.Key = data.Int64(id / 2)
	case r.ValueSchema == nil:
		digits := strconv.AppendInt(make([]byte, 0, idWidth), id, 10)
		copy(r.Value.RawJSON()[len(`{"id":`)+idWidth-len(digits):], digits)
	case r.ValueSchema.FieldIndex("after") >= 0:
		r.Value.Items()[1].Items()[0] = r.Key
	default:
		r.Value.Items()[0] = r.Key
	}
}

func cpuNanos(b *testing.B) int64 {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}
