package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-cdc/millrace/test/rig"
)

// The data set: eight columns of mixed types.
const (
	ordersColumns = `(
		id bigint PRIMARY KEY, customer integer NOT NULL, sku varchar(32) NOT NULL, note text,
		amount numeric(12,2) NOT NULL, weight double precision NOT NULL, paid boolean NOT NULL, placed timestamp NOT NULL)`

	// ordersSchema is the table's schema as the JDBC source and JsonConverter write it.
	ordersSchema = `{"type":"struct","fields":[` +
		`{"type":"int64","optional":false,"field":"id"},` +
		`{"type":"int32","optional":false,"field":"customer"},` +
		`{"type":"string","optional":false,"field":"sku"},` +
		`{"type":"string","optional":true,"field":"note"},` +
		`{"type":"bytes","optional":false,"name":"org.apache.kafka.connect.data.Decimal","version":1,` +
		`"parameters":{"scale":"2","connect.decimal.precision":"12"},"field":"amount"},` +
		`{"type":"double","optional":false,"field":"weight"},` +
		`{"type":"boolean","optional":false,"field":"paid"},` +
		`{"type":"int64","optional":false,"name":"org.apache.kafka.connect.data.Timestamp","version":1,"field":"placed"}` +
		`],"optional":false,"name":"orders"}`
)

type order struct {
	id       int64
	customer int32
	sku      string
	note     *string
	cents    int64
	weight   float64
	paid     bool
	placed   time.Time
}

// newOrder returns row i, counted from 0; it is the same on every run.
func newOrder(i int) order {
	random := rand.New(rand.NewPCG(1, uint64(i)))
	o := order{
		id:       int64(i) + 1,
		customer: random.Int32N(1_000_000),
		sku:      fmt.Sprintf("SKU-%08X", random.Uint32()),
		cents:    1 + random.Int64N(10_000_000),
		// Never a whole number, which Java and Go would print differently.
		weight: float64(1+2*random.IntN(50_000)) / 1000,
		paid:   random.IntN(4) > 0,
		// Whole seconds: the fastest mode of Debezium's sink drops fractions.
		placed: time.Unix(1_700_000_000+int64(i)*3+random.Int64N(3), 0).UTC(),
	}
	if random.IntN(10) > 0 {
		o.note = new(fmt.Sprintf("leave at door %d, ring twice, code %x", random.IntN(500), random.Uint32()))
	}
	return o
}

// json returns the record's value as JSON with its schema.
func (o order) json() []byte {
	note := "null"
	if o.note != nil {
		note = strconv.Quote(*o.note)
	}
	amount := base64.StdEncoding.EncodeToString(o.unscaled())
	return fmt.Appendf(nil, `{"schema":%s,"payload":{"id":%d,"customer":%d,"sku":%q,"note":%s,"amount":%q,"weight":%v,"paid":%t,"placed":%d}}`,
		ordersSchema, o.id, o.customer, o.sku, note, amount, o.weight, o.paid, o.placed.UnixMilli())
}

// unscaled returns the amount as Connect's Decimal has it on the wire.
func (o order) unscaled() []byte {
	cents := big.NewInt(o.cents)
	return cents.FillBytes(make([]byte, cents.BitLen()/8+1))
}

// ordersDatabase starts PostgreSQL and fills its table "orders".
func (b *bench) ordersDatabase() (*rig.Database, *pgx.Conn) { return b.ordersDatabaseWith(nil) }

func (b *bench) ordersDatabaseWith(settings rig.Props) (*rig.Database, *pgx.Conn) {
	// Vacuums and checkpoints would fall on one side or the other by chance.
	db := rig.StartPostgres(b, rig.Props{
		"fsync": "on", "shared_buffers": "1GB", "max_wal_size": "16GB", "checkpoint_timeout": "1h", "autovacuum": "off",
	}.With(settings)).NewDatabase(b)
	db.Exec(b, "CREATE TABLE orders "+ordersColumns)
	conn := db.Connect(b)
	columns := []string{"id", "customer", "sku", "note", "amount", "weight", "paid", "placed"}
	_, err := conn.CopyFrom(context.Background(), pgx.Identifier{"orders"}, columns, pgx.CopyFromSlice(b.rows, func(i int) ([]any, error) {
		o := newOrder(i)
		amount := pgtype.Numeric{Int: big.NewInt(o.cents), Exp: -2, Valid: true}
		return []any{o.id, o.customer, o.sku, o.note, amount, o.weight, o.paid, o.placed}, nil
	}))
	rig.Must(b, err)
	db.Exec(b, "VACUUM (FREEZE, ANALYZE) orders")
	return db, conn
}

// copyOut writes the rows of a query to w in PostgreSQL's binary format.
func copyOut(t rig.T, conn *pgx.Conn, w io.Writer, query string) {
	_, err := conn.PgConn().CopyTo(context.Background(), w, "COPY ("+query+") TO STDOUT (FORMAT binary)")
	rig.Must(t, err)
}
