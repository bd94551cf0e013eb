package debezium

import (
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/java"
)

// The members of an offset that hold the open transaction.
const (
	transactionIDKey    = "transaction_id"
	transactionCountKey = "transaction_data_collection_order_"
	// hidden stands before a member that Java must not see.
	hidden = "millrace_"
)

// IsTransactionKey reports whether [Transactions] owns a member of an offset.
func IsTransactionKey(key string) bool {
	key = strings.TrimPrefix(key, hidden)
	return key == transactionIDKey || strings.HasPrefix(key, transactionCountKey)
}

// TransactionField returns the transaction field of an envelope.
func TransactionField() data.Field {
	block := Struct("event.block", Field("id", data.TypeString), Field("total_order", data.TypeInt64), Field("data_collection_order", data.TypeInt64))
	return data.Field{Name: "transaction", Schema: block.WithOptional(true)}
}

// Transactions writes the records of the transaction topic, and numbers the changes of the open transaction.
type Transactions struct {
	record data.Record
	id     string
	total  int64
	// counts are names of tables and their numbers of changes in turn, and places has each number's index.
	counts []data.Value
	places map[string]int
	// capacity is that of the HashMap in which Java counts. It orders an END record's tables, and never shrinks.
	capacity int
}

// NewTransactions continues the transaction that offset shows as open, if any. It returns nil if the config asks for no metadata.
func (s *Settings) NewTransactions(offset data.Value) *Transactions {
	if !s.transactions {
		return nil
	}
	perTable := Struct("event.collection", Field("data_collection", data.TypeString), Field("event_count", data.TypeInt64)).WithOptional(true)
	t := &Transactions{places: map[string]int{}, capacity: 16, record: data.Record{
		Topic:     s.transactionTopic,
		KeySchema: Struct(s.SchemaName("io.debezium.connector.common.TransactionMetadataKey"), Field("id", data.TypeString)),
		ValueSchema: Struct(s.SchemaName("io.debezium.connector.common.TransactionMetadataValue"), Field("status", data.TypeString), Field("id", data.TypeString),
			OptionalField("event_count", data.TypeInt64), ArrayField("data_collections", perTable), Field("ts_ms", data.TypeInt64)),
	}}
	for member := range slices.Chunk(offset.Items(), 2) {
		key := strings.TrimPrefix(member[0].Text(), hidden)
		if table, ok := strings.CutPrefix(key, transactionCountKey); ok {
			t.add(table, member[1].Int())
		} else if key == transactionIDKey {
			t.id = member[1].Text()
		}
	}
	return t
}

// Enter says that the next change belongs to transaction id, or with "" to none.
// It adds the END and BEGIN records that this calls for.
func (t *Transactions) Enter(records []data.Record, id string, millis int64) []data.Record {
	if id == t.id {
		return records
	}
	if records = t.End(records, t.id, millis); id != "" {
		records = t.Begin(records, id, id, millis)
	}
	return records
}

// ID returns the open transaction's, or "".
func (t *Transactions) ID() string { return t.id }

// Begin opens transaction id, unless it is the open one. Its record shows label as the id.
func (t *Transactions) Begin(records []data.Record, id, label string, millis int64) []data.Record {
	if id == t.id {
		return records
	}
	t.Forget()
	t.id = id
	return append(records, t.boundary("BEGIN", label, data.Value{}, data.Value{}, millis))
}

// End closes the open transaction, if any. Its record shows label as the id.
func (t *Transactions) End(records []data.Record, label string, millis int64) []data.Record {
	if t.id == "" {
		return records
	}
	var tables []data.Value
	for count := range slices.Chunk(java.HashMapOrder(slices.Clone(t.counts), t.capacity), 2) {
		tables = append(tables, data.Struct(count))
	}
	records = append(records, t.boundary("END", label, data.Int64(t.total), data.Array(tables), millis))
	t.Forget()
	return records
}

// Forget drops the open transaction without a record, for one that will be read again from its start.
func (t *Transactions) Forget() {
	clear(t.places)
	t.id, t.total, t.counts = "", 0, t.counts[:0]
}

func (t *Transactions) boundary(status, label string, total, tables data.Value, millis int64) data.Record {
	r := t.record
	r.Key = data.Struct([]data.Value{data.String(label)})
	r.Value = data.Struct([]data.Value{data.String(status), data.String(label), total, tables, data.Int64(millis)})
	return r
}

// Count numbers a change of a table, and returns its envelope's transaction field, which shows label as the id. It is null outside a transaction.
func (t *Transactions) Count(table, label string, slab *data.Slab) data.Value {
	if t.id == "" {
		return data.Value{}
	}
	block := slab.Values(3)
	block[2] = t.add(table, 1)
	block[0], block[1] = data.String(label), data.Int64(t.total)
	return data.Struct(block)
}

func (t *Transactions) add(table string, n int64) data.Value {
	place, known := t.places[table]
	if !known {
		t.counts = append(t.counts, data.String(table), data.Int64(0))
		place = len(t.counts) - 1
		if t.places[table] = place; len(t.places) > t.capacity*3/4 {
			t.capacity *= 2
		}
	}
	t.total += n
	t.counts[place] = data.Int64(t.counts[place].Int() + n)
	return t.counts[place]
}

// AppendOffset adds the open transaction to the keys and values of an offset, if need be under names that Java does not read.
func (t *Transactions) AppendOffset(members []data.Value, hide bool) []data.Value {
	if t.id == "" {
		return members
	}
	prefix := ""
	if hide {
		prefix = hidden
	}
	members = append(members, data.String(prefix+transactionIDKey), data.String(t.id))
	for count := range slices.Chunk(t.counts, 2) {
		members = append(members, data.String(prefix+transactionCountKey+count[0].Text()), count[1])
	}
	return members
}
