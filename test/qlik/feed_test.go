//go:build integration

package qlik_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// part is a row of the model. A nil member is NULL.
type part struct {
	ID      int64   `json:"id"`
	Name    *string `json:"name"`
	Drawing *string `json:"drawing"`
	Stock   *int64  `json:"stock"`
	Colour  *string `json:"colour"`
}

func (p part) String() string {
	text, _ := json.Marshal(p)
	return string(text)
}

// feed makes Replicate's messages for random changes to one table, and keeps the table.
type feed struct {
	*rand.Rand
	withSchemas bool
	// hasColour is set once the source table has gained that column.
	hasColour bool
	rows      map[int64]part
}

// Few keys, so that each is deleted, moved away and taken again many times.
const keys = 3000

func (f *feed) text() *string { return new(fmt.Sprintf("%x é'", f.Uint32())) }

func (f *feed) next() []byte {
	id := f.Int64N(keys)
	old, exists := f.rows[id]
	row, operation, mask := old, "UPDATE", 0b01111
	switch {
	case f.IntN(5000) == 0:
		return f.metadata()
	case !exists:
		row, operation = part{ID: id, Name: f.text(), Drawing: f.text(), Stock: new(int64(0))}, []string{"INSERT", "REFRESH"}[f.IntN(2)]
	case f.IntN(4) == 0:
		delete(f.rows, id)
		return f.message("DELETE", part{ID: id}, nil, 0b1)
	default:
		row.Stock = []*int64{nil, new(f.Int64())}[min(1, f.IntN(5))]
		mask = []int{0b01111, 0b01011, 0b01001}[f.IntN(3)]
		if other := f.Int64N(keys); f.IntN(5) == 0 && f.rows[other].Name == nil {
			row.ID = other
			delete(f.rows, id)
		}
	}
	if f.hasColour && (!exists || f.IntN(2) == 0) {
		row.Colour, mask = []*string{nil, f.text()}[f.IntN(2)], mask|0b10000
	}
	f.rows[row.ID] = row
	if !exists {
		return f.message(operation, row, nil, mask)
	}
	return f.message(operation, row, &old, mask)
}

func (f *feed) columns(p part, mask int) string {
	for i, absent := range []**string{&p.Name, &p.Drawing, nil, &p.Colour} {
		if absent != nil && mask>>(i+1)&1 == 0 {
			*absent = nil
		}
	}
	if f.hasColour {
		return p.String()
	}
	return strings.Replace(p.String(), `,"colour":null`, "", 1)
}

func (f *feed) message(operation string, row part, before *part, mask int) []byte {
	old := "null"
	if before != nil {
		old = f.columns(*before, mask)
	}
	message := fmt.Sprintf(`{"data":%s,"beforeData":%s,"headers":{"operation":%q,"columnMask":"%02X"}}`, f.columns(row, mask), old, operation, mask)
	fields := []string{field("id", "int64"), field("name", "string"), field("drawing", "string"), field("stock", "int64"), field("colour", "string")}
	if !f.hasColour {
		fields = fields[:4]
	}
	return f.wrap("DT", message, record("data", fields...), record("beforeData", fields...), record("headers", field("operation", "string"), field("columnMask", "string")))
}

func (f *feed) metadata() []byte {
	return f.wrap("MD", `{"lineage":{"table":"PARTS"},"tableStructure":{}}`, record("lineage", field("table", "string")), record("tableStructure"))
}

// wrap puts every other message in Replicate's envelope.
func (f *feed) wrap(kind, message string, fields ...string) []byte {
	if f.IntN(2) == 0 {
		message = fmt.Sprintf(`{"magic":"atMSG","type":%q,"message":%s}`, kind, message)
		fields = []string{field("magic", "string"), field("type", "string"), record("message", fields...)}
	}
	if f.withSchemas {
		message = fmt.Sprintf(`{"schema":{"type":"struct","fields":[%s]},"payload":%s}`, strings.Join(fields, ","), message)
	}
	return []byte(message)
}

func field(name, kind string) string {
	return fmt.Sprintf(`{"field":%q,"type":%q,"optional":true}`, name, kind)
}

func record(name string, fields ...string) string {
	return fmt.Sprintf(`{"field":%q,"type":"struct","optional":true,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func (f *feed) table() (rows []string) {
	for _, row := range f.rows {
		rows = append(rows, row.String())
	}
	slices.Sort(rows)
	return rows
}
