package bsonjson

import (
	"encoding/base64"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// pair is the first two members of a document, which has count of them.
type pair struct {
	names  [2]string
	values [2]bson.RawValue
	count  int
}

func pairOf(doc []byte) (p pair) {
	for c := Members(doc); c.Next(); p.count++ {
		if p.count < 2 {
			p.names[p.count], p.values[p.count] = string(c.Name), c.Value
		}
	}
	return p
}

// are reports whether the document has just these two members, and returns them in this order.
func (p *pair) are(first, second string) (a, b bson.RawValue, ok bool) {
	if p.names == [2]string{second, first} {
		return p.values[1], p.values[0], p.count == 2
	}
	return p.values[0], p.values[1], p.count == 2 && p.names == [2]string{first, second}
}

// unwrap returns the value that a document such as {"$oid": "…"} stands for, or
// zero if it is an ordinary document, such as an operator of a query.
func unwrap(doc []byte) bson.RawValue {
	p := pairOf(doc)
	if p.count == 1 {
		return typed(p.names[0], p.values[0])
	}
	if payload, subtype, ok := p.are("$binary", "$type"); ok {
		return binaryOf(payload, subtype)
	}
	if pattern, options, ok := p.are("$regex", "$options"); ok {
		return regexOf(pattern, options)
	}
	code, scope, ok := p.are("$code", "$scope")
	if !ok || code.Type != bson.TypeString || scope.Type != bson.TypeEmbeddedDocument {
		return bson.RawValue{}
	}
	return made(bson.TypeCodeWithScope, bsoncore.AppendCodeWithScope(nil, code.StringValue(), scope.Value), true)
}

func made(kind bson.Type, value []byte, ok bool) bson.RawValue {
	if !ok {
		return bson.RawValue{}
	}
	return bson.RawValue{Type: kind, Value: value}
}

// typed returns the value of a document with one member, or zero.
func typed(name string, v bson.RawValue) bson.RawValue {
	text, isText := v.StringValueOK()
	if n, ok := whole(v); ok {
		text = strconv.FormatInt(n, 10)
	}
	switch name {
	case "$oid":
		id, err := hex.DecodeString(text)
		return made(bson.TypeObjectID, id, err == nil && len(id) == 12)
	case "$uuid":
		id, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
		return made(bson.TypeBinary, bsoncore.AppendBinary(nil, bson.TypeBinaryUUID, id), err == nil && len(id) == 16)
	case "$numberInt":
		n, err := strconv.ParseInt(text, 10, 32)
		return made(bson.TypeInt32, bsoncore.AppendInt32(nil, int32(n)), err == nil)
	case "$numberLong":
		n, err := strconv.ParseInt(text, 10, 64)
		return made(bson.TypeInt64, bsoncore.AppendInt64(nil, n), err == nil)
	case "$numberDouble":
		f, err := strconv.ParseFloat(text, 64)
		return made(bson.TypeDouble, bsoncore.AppendDouble(nil, f), err == nil)
	case "$numberDecimal":
		d, err := bson.ParseDecimal128(text)
		high, low := d.GetBytes()
		return made(bson.TypeDecimal128, bsoncore.AppendDecimal128(nil, high, low), err == nil)
	case "$date":
		millis, ok := whole(v)
		if isText {
			millis, ok = parseInstant(text)
		}
		return made(bson.TypeDateTime, bsoncore.AppendInt64(nil, millis), ok)
	case "$symbol":
		return made(bson.TypeSymbol, v.Value, isText)
	case "$code":
		return made(bson.TypeJavaScript, v.Value, isText)
	case "$undefined":
		return made(bson.TypeUndefined, nil, v.Type == bson.TypeBoolean)
	case "$minKey":
		return made(bson.TypeMinKey, nil, text == "1")
	case "$maxKey":
		return made(bson.TypeMaxKey, nil, text == "1")
	}
	if v.Type != bson.TypeEmbeddedDocument {
		return bson.RawValue{}
	}
	p := pairOf(v.Value)
	if payload, subtype, ok := p.are("base64", "subType"); ok && name == "$binary" {
		return binaryOf(payload, subtype)
	}
	if pattern, options, ok := p.are("pattern", "options"); ok && name == "$regularExpression" {
		return regexOf(pattern, options)
	}
	if seconds, increment, ok := p.are("t", "i"); ok && name == "$timestamp" {
		return timestampOf(seconds, increment)
	}
	namespace, id, ok := p.are("$ref", "$id")
	if !ok || name != "$dbPointer" || namespace.Type != bson.TypeString || id.Type != bson.TypeObjectID {
		return bson.RawValue{}
	}
	return made(bson.TypeDBPointer, bsoncore.AppendDBPointer(nil, namespace.StringValue(), id.ObjectID()), true)
}

// call returns the value of one of the shell's constructors, or zero.
func call(name string, arguments []byte) bson.RawValue {
	p := pairOf(arguments)
	first, second := p.values[0], p.values[1]
	switch {
	case p.count == 2 && name == "Timestamp":
		return timestampOf(first, second)
	case p.count == 2 && name == "BinData":
		return binaryOf(second, first)
	case p.count == 2 && name == "RegExp":
		return regexOf(first, second)
	case p.count == 1:
		return typed(map[string]string{
			"ObjectId": "$oid", "UUID": "$uuid", "ISODate": "$date", "Date": "$date",
			"NumberInt": "$numberInt", "NumberLong": "$numberLong", "NumberDecimal": "$numberDecimal",
		}[name], first)
	default:
		return bson.RawValue{}
	}
}

func whole(v bson.RawValue) (int64, bool) {
	if v.Type != bson.TypeInt32 && v.Type != bson.TypeInt64 {
		return 0, false
	}
	return v.AsInt64(), true
}

func parseInstant(text string) (millis int64, ok bool) {
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UnixMilli(), true
		}
	}
	return 0, false
}

func binaryOf(payload, subtype bson.RawValue) bson.RawValue {
	text, ok := payload.StringValueOK()
	b, err := base64.StdEncoding.DecodeString(text)
	n, numbered := whole(subtype)
	if digits, isText := subtype.StringValueOK(); isText {
		parsed, err := strconv.ParseUint(digits, 16, 8)
		n, numbered = int64(parsed), err == nil
	}
	return made(bson.TypeBinary, bsoncore.AppendBinary(nil, byte(n), b), ok && err == nil && numbered)
}

func regexOf(pattern, options bson.RawValue) bson.RawValue {
	p, ok1 := pattern.StringValueOK()
	o, ok2 := options.StringValueOK()
	return made(bson.TypeRegex, bsoncore.AppendRegex(nil, p, o), ok1 && ok2 && !strings.ContainsRune(p+o, 0))
}

func timestampOf(seconds, increment bson.RawValue) bson.RawValue {
	t, ok1 := whole(seconds)
	i, ok2 := whole(increment)
	return made(bson.TypeTimestamp, bsoncore.AppendTimestamp(nil, uint32(t), uint32(i)), ok1 && ok2 && uint64(t|i) <= math.MaxUint32)
}
