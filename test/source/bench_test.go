//go:build integration

package source_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/millrace-cdc/millrace/plugin"
	"github.com/millrace-cdc/millrace/plugin/plugintest"
	"github.com/millrace-cdc/millrace/test/rig"
)

const benchRows = 500_000

// discarding is a host that counts records until it has the whole table.
type discarding struct {
	plugintest.Host
	records int
}

func (d *discarding) Emit(_ context.Context, batch *plugin.Batch) error {
	if d.records += len(batch.Records); d.records >= benchRows {
		return io.EOF
	}
	return nil
}

// BenchmarkTableRead reads a table of eight columns, beside the limit: COPY to a client that decodes nothing.
func BenchmarkTableRead(b *testing.B) {
	db := newPostgres(b)
	db.Exec(fmt.Sprintf(`CREATE TABLE t (id bigserial PRIMARY KEY, customer int NOT NULL, email text, status varchar(10), total numeric(12,2), paid bool, weight float8, at timestamp NOT NULL);
		INSERT INTO t SELECT n, n %% 9973, 'customer' || n || '@example.com', 'shipped', n / 7.0, n %% 2 = 0, n / 3.0, '2020-01-01'::timestamp + n * interval '1 s'
		FROM generate_series(1, %d) n`, benchRows))
	db.Exec("VACUUM ANALYZE t")
	measure := func(name string, read func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				read()
			}
			b.ReportMetric(float64(b.N)*benchRows/b.Elapsed().Seconds(), "rows/s")
		})
	}
	measure("copy", func() {
		_, err := db.pg.Connect(b).PgConn().CopyTo(b.Context(), io.Discard, "COPY t TO STDOUT (FORMAT binary)")
		rig.Must(b, err)
	})
	for _, mode := range []string{"bulk", "incrementing"} {
		source := db.Source(config{"mode": mode})
		measure(mode, func() {
			if err := source.Run(b.Context(), plugin.TaskConfig{"tables": `"public"."t"`}, &discarding{}); !errors.Is(err, io.EOF) {
				b.Fatal(err)
			}
		})
	}
}
