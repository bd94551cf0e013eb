package postgres

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
)

// appendQuoted appends text as the literals of arrays and hstores hold it.
func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		if c == '"' || c == '\\' {
			dst = append(dst, '\\')
		}
		dst = append(dst, c)
	}
	return append(dst, '"')
}

// fitHstore gives the literal for a JSON object of strings.
func fitHstore() sqldb.Fit {
	refusal := errors.New("an hstore holds only an object of strings; make the column json")
	var slab data.Slab
	var text []byte
	return func(v data.Value) (data.Value, error) {
		object, err := data.ParseJSON(v.Bytes())
		if err != nil || object.Kind() != data.KindMap {
			return v, refusal
		}
		text = text[:0]
		for pair := range slices.Chunk(object.Items(), 2) {
			if len(text) > 0 {
				text = append(text, ',')
			}
			switch text = append(appendQuoted(text, pair[0].Bytes()), "=>"...); pair[1].Kind() {
			case data.KindNull:
				text = append(text, "NULL"...)
			case data.KindString:
				text = appendQuoted(text, pair[1].Bytes())
			default:
				return v, refusal
			}
		}
		return data.StringOf(slab.Copy(text)), nil
	}
}

// fitEWKB gives PostGIS's form of a geometry, in which a flag in the type announces the SRID behind it.
func fitEWKB(v data.Value) (data.Value, error) {
	const sridBytes, headerBytes, hasSRID = 4, 5, 0x20000000
	if len(v.Bytes()) < sridBytes+headerBytes {
		return v, errors.New("the value is not a geometry")
	}
	srid, wkb := binary.LittleEndian.Uint32(v.Bytes()), v.Bytes()[sridBytes:]
	var order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	} = binary.LittleEndian
	if wkb[0] == 0 {
		order = binary.BigEndian
	}
	kind := order.Uint32(wkb[1:])
	if srid == 0 || kind&hasSRID != 0 {
		return data.Bytes(wkb), nil
	}
	return data.Bytes(append(order.AppendUint32(order.AppendUint32([]byte{wkb[0]}, kind|hasSRID), srid), wkb[headerBytes:]...)), nil
}
