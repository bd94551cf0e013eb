package pgvalue

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/internal/debezium/relational"
)

// The kinds of shape in well-known binary, and the flag by which PostGIS says that an SRID follows.
const (
	wkbPoint = iota + 1
	wkbLine
	wkbPolygon
	hasSRID = 0x20000000
)

func shapeSpec(name, doc string, optional bool, fields ...data.Field) data.Spec {
	spec := relational.Logical(data.TypeStruct, "data.geometry."+name)
	spec.Doc, spec.Optional, spec.Fields = doc, optional, fields
	return spec
}

func geometric(name string) Codec {
	number := func(name string) data.Field { return debezium.Field(name, data.TypeFloat64) }
	wkb, srid, texts := debezium.Field("wkb", data.TypeBytes), debezium.OptionalField("srid", data.TypeInt32), data.SchemaOf(data.TypeString)
	point := shapeSpec("Point", "Geometry (POINT)", false, number("x"), number("y"), debezium.OptionalField("wkb", data.TypeBytes), srid)
	geometry := shapeSpec("Geometry", "Geometry", true, wkb, srid,
		data.Field{Name: "extensions", Schema: data.MustSchema(data.Spec{Type: data.TypeMap, Optional: true, Key: texts, Elem: texts})})
	geometry.Version = data.Some[int32](2)

	switch name {
	case "geometry":
		return postGIS(geometry)
	case "geography":
		return postGIS(shapeSpec("Geography", "Geography", false, wkb, srid))
	case "point":
		return shape(point, "(0,0)", 2, func(n []float64, _ bool) []data.Value { return pointFields(n) })
	case "circle":
		spec := shapeSpec("Circle", "Geometry (CIRCLE)", true, data.Field{Name: "center", Schema: data.MustSchema(point)}, number("radius"))
		return shape(spec, "<(0,0),0>", 3, func(n []float64, _ bool) []data.Value {
			return []data.Value{data.Struct(pointFields(n[:2])), data.Float64(n[2])}
		})
	case "line":
		return shape(shapeSpec("Line", "Geometry (LINE)", true, number("a"), number("b"), number("c")), "{0,1,0}", 3, func(n []float64, _ bool) []data.Value {
			return []data.Value{data.Float64(n[0]), data.Float64(n[1]), data.Float64(n[2])}
		})
	case "box":
		return shape(geometry, "(0,0),(1,1)", 4, func(n []float64, _ bool) []data.Value {
			return geometryFields(name, wkbPolygon, []float64{n[0], n[1], n[0], n[3], n[2], n[3], n[2], n[1], n[0], n[1]})
		})
	case "polygon":
		return shape(geometry, "((0,0),(1,0),(0,1))", 2, func(n []float64, _ bool) []data.Value {
			if !slices.Equal(n[:2], n[len(n)-2:]) {
				n = append(n, n[:2]...)
			}
			return geometryFields(name, wkbPolygon, n)
		})
	case "path":
		c := shape(geometry, "", 2, func(n []float64, open bool) []data.Value {
			return geometryFields(name, wkbLine, n, data.String("closed"), data.String(strconv.FormatBool(!open)))
		})
		c.Zero = data.Struct(geometryFields(name, wkbLine, []float64{0, 0, 1, 0}))
		return c
	default:
		return shape(geometry, "[(0,0),(1,0)]", 4, func(n []float64, _ bool) []data.Value { return geometryFields(name, wkbLine, n) })
	}
}

// shape returns the codec of a built-in type whose text has at least so many numbers.
func shape(spec data.Spec, zero string, least int, fields func(numbers []float64, open bool) []data.Value) Codec {
	return Codec{Spec: spec, zero: zero, Decode: func(text []byte, _ *data.Slab) (data.Value, error) {
		all, err := numbers(text, 64)
		if err != nil || len(all) < least {
			return data.Value{}, errMalformed
		}
		return data.Struct(fields(all, text[0] == '[')), nil
	}}
}

func pointFields(xy []float64) []data.Value {
	return []data.Value{data.Float64(xy[0]), data.Float64(xy[1]), encodeWKB(wkbPoint, xy[:2]), {}}
}

func geometryFields(name string, kind uint32, coordinates []float64, more ...data.Value) []data.Value {
	return []data.Value{encodeWKB(kind, coordinates), {}, data.Map(append([]data.Value{data.String("type"), data.String(name)}, more...))}
}

func encodeWKB(kind uint32, coordinates []float64) data.Value {
	order := binary.LittleEndian
	wkb := order.AppendUint32([]byte{1}, kind)
	if kind == wkbPolygon {
		wkb = order.AppendUint32(wkb, 1) // rings
	}
	if kind != wkbPoint {
		wkb = order.AppendUint32(wkb, uint32(len(coordinates)/2))
	}
	for _, c := range coordinates {
		wkb = order.AppendUint64(wkb, math.Float64bits(c))
	}
	return data.Bytes(wkb)
}

// postGIS reads extended well-known binary, written in hexadecimal.
func postGIS(spec data.Spec) Codec {
	const emptyCollection = "010700000000000000"
	return Codec{Spec: spec, zero: emptyCollection, Decode: func(text []byte, slab *data.Slab) (data.Value, error) {
		wkb, err := decodeHex(text, slab)
		if err != nil || len(wkb) < len(emptyCollection)/2 {
			return data.Value{}, errMalformed
		}
		var order binary.ByteOrder = binary.LittleEndian
		if wkb[0] == 0 {
			order = binary.BigEndian
		}
		fields := slab.Values(len(spec.Fields))
		if fields[0] = data.Bytes(wkb); order.Uint32(wkb[1:])&hasSRID != 0 {
			fields[1] = data.Int32(int32(order.Uint32(wkb[5:])))
		}
		return data.Struct(fields), nil
	}}
}
