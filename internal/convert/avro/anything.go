package avro

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/convert/avro/avroschema"
)

// anythingText is the schema of schemaless data: a record with a nullable field for each type, of which at most one is set.
const anythingText = `{"type":"record","name":"Anything","namespace":"io.confluent.connect.avro","fields":[` +
	`{"name":"boolean","type":["null","boolean"],"default":null},` +
	`{"name":"bytes","type":["null","bytes"],"default":null},` +
	`{"name":"double","type":["null","double"],"default":null},` +
	`{"name":"float","type":["null","float"],"default":null},` +
	`{"name":"int","type":["null","int"],"default":null},` +
	`{"name":"long","type":["null","long"],"default":null},` +
	`{"name":"string","type":["null","string"],"default":null},` +
	`{"name":"array","type":["null",{"type":"array","items":"Anything"}],"default":null},` +
	`{"name":"map","type":["null",{"type":"array","items":{"type":"record","name":"MapEntry","fields":[` +
	`{"name":"key","type":"Anything"},{"name":"value","type":"Anything"}]}}],"default":null}]}`

// The fields of Anything, in order.
const (
	anyBoolean = iota
	anyBytes
	anyDouble
	anyFloat
	anyInt
	anyLong
	anyString
	anyArray
	anyMap
	anyFields
)

func isAnything(a *avroschema.Schema) bool {
	return a.FullName == namespace+".Anything" && a.Text(false) == anythingText
}

func writeAnything(dst []byte, v data.Value) (_ []byte, err error) {
	var field int
	var write Writer
	switch kind := v.Kind(); kind {
	case data.KindNull:
		return append(dst, make([]byte, anyFields)...), nil
	case data.KindBool:
		field, write = anyBoolean, writeBoolean
	case data.KindBytes:
		field, write = anyBytes, writeBytes
	case data.KindFloat64:
		field, write = anyDouble, writeDouble
	case data.KindNumber:
		field, write = anyDouble, writeNumber
	case data.KindFloat32:
		field, write = anyFloat, writeFloat
	case data.KindInt8, data.KindInt16, data.KindInt32:
		field, write = anyInt, writeLong
	case data.KindInt64:
		field, write = anyLong, writeLong
	case data.KindString:
		field, write = anyString, writeString
	case data.KindArray:
		field, write = anyArray, func(dst []byte, v data.Value) ([]byte, error) { return writeItems(dst, v.Items(), writeAnything) }
	case data.KindMap:
		field, write = anyMap, func(dst []byte, v data.Value) ([]byte, error) {
			return writeItems(dst, v.Items(), writeAnything, writeAnything)
		}
	default:
		return nil, fmt.Errorf("a %s cannot be written as Avro without a schema", kind)
	}
	const second = 2 // branch 1; null is branch 0, a zero byte
	dst = append(append(dst, make([]byte, field)...), second)
	if dst, err = write(dst, v); err != nil {
		return nil, err
	}
	return append(dst, make([]byte, anyFields-1-field)...), nil
}

// writeNumber writes a JSON number as the nearest double, unless that makes another integer or an infinity of it.
func writeNumber(dst []byte, v data.Value) ([]byte, error) {
	f := v.Float()
	if math.IsInf(f, 0) || (!strings.ContainsAny(v.Text(), ".eE") && strconv.FormatFloat(f, 'f', 0, 64) != v.Text()) {
		return nil, errors.New("a number without a schema fits neither a long nor a double: carry it as a string")
	}
	return writeDouble(dst, v)
}

func readAnything(d *decoder, depth int) (v data.Value) {
	if depth > data.MaxDepth {
		return d.fail(errDepth)
	}
	each := func(d *decoder, into []data.Value) {
		for i := range into {
			into[i] = readAnything(d, depth+1)
		}
	}
	for field := range anyFields {
		switch {
		case d.index(2) != 1:
		case !v.IsNull():
			return d.fail(errors.New("a value without a schema is of two types"))
		case field == anyArray:
			v = data.Array(d.items(1, each))
		case field == anyMap:
			v = data.Map(d.items(2, each))
		default:
			v = [...]read{readBoolean, readBytes, readDouble, readFloat, readInt, readLong, readString}[field](d)
		}
	}
	return v
}
