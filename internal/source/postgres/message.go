package postgres

import (
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/plugin"
)

// messages is what the records of pg_logical_emit_message share.
type messages struct {
	record  data.Record
	content relational.Form[[]byte]
}

func (s *source) newMessages() *messages {
	name := func(short string) string { return s.SchemaName("io.debezium.connector.postgresql." + short) }
	content, prefix := s.Binary(), debezium.OptionalField("prefix", data.TypeString)
	block := debezium.Struct(name("Message"), prefix, debezium.OptionalField("content", content.Spec.Type))
	return &messages{content: content, record: data.Record{
		Topic: s.Prefix + ".message", KeySchema: debezium.Struct(name("MessageKey"), prefix),
		ValueSchema: debezium.Struct(name("MessageValue"), debezium.Field("op", data.TypeString), debezium.OptionalField("ts_ms", data.TypeInt64),
			data.Field{Name: "source", Schema: s.Source}, debezium.TransactionField(), data.Field{Name: "message", Schema: block}),
	}}
}

// message reads a logical message. One outside a transaction is a commit of its own.
func (s *streamer) message(w *wire) error {
	transactional, at, prefix, text := w.byte()&1 != 0, w.lsn(), w.name(), w.counted()
	if w.bad {
		return w.err()
	}
	if !transactional {
		s.at.safe, s.at.lastCommit = max(s.at.safe, at), at
		if s.at.micros == 0 {
			s.at.micros = time.Now().UnixMicro()
		}
	} else if s.arrive(at) != emit {
		return nil
	}
	if allowed, err := s.prefixes.Allows(prefix); !allowed || err != nil {
		return plugin.Fatal(err)
	}
	slab, r := s.capture.Slab(), s.messages.record
	content, _ := s.messages.content.Value(slab.Copy(text), slab) // Bytes have every form.
	var transaction data.Value
	if transactional {
		transaction = s.capture.Count("LOGICAL_DECODING_MESSAGE", s.label(at))
	}
	block := []data.Value{data.String(prefix), content}
	r.Key = data.Struct(block[:1])
	r.Value = data.Struct([]data.Value{data.String("m"), data.Int64(time.Now().UnixMilli()), data.Struct(s.newSource(relational.TableID{}, at)), transaction, data.Struct(block)})
	s.capture.AddMessage(r, len(text))
	return nil
}
