package pgvalue

import (
	"bytes"
	"cmp"
	"crypto/md5" //nolint:gosec // A name-based UUID is defined by it.
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/millrace-cdc/millrace/data"
)

func (o *Options) array(t *Type, modifier int) Codec {
	elem, name := o.codec(t.Elem, modifier), t.Elem.known()
	// Debezium leaves out the arrays of these, and requires the items of types that it does not know by name.
	unknown := elem.unknown || slices.Contains([]string{"money", "name", "interval", "bit", "varbit", "xml", "point"}, name)
	elem.Spec.Optional = elem.Spec.Optional || t.Elem.Labels == nil && (!elem.unknown || o.Unknown == UnknownOptional)
	items := data.MustSchema(elem.Spec)
	delimiter := cmp.Or(t.Delimiter, ',')
	return Codec{
		Spec: data.Spec{Type: data.TypeArray, Elem: items}, zero: "{}", unknown: unknown, Unavailable: o.arrayPlaceholder(name, elem.Spec),
		Decode: func(text []byte, slab *data.Slab) (data.Value, error) {
			return decodeArray(text, delimiter, items.Optional(), elem.Decode, slab)
		},
	}
}

// arrayPlaceholder returns Debezium's mark for an unchanged array, where it has one.
func (o *Options) arrayPlaceholder(name string, elem data.Spec) data.Value {
	var items []data.Value
	switch one := o.placeholder(elem); {
	case name == "uuid":
		id := uuid.UUID(md5.Sum(o.Placeholder)) //nolint:gosec // As above.
		id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
		items = append(items, data.String(id.String()))
	case !one.IsNull():
		items = append(items, one)
	case name == "int4", name == "date" && elem.Name == "io.debezium.time.Date":
		for _, b := range o.Placeholder {
			items = append(items, data.Int32(int32(int8(b))))
		}
	case name == "int8":
		for _, b := range o.Placeholder {
			items = append(items, data.Int64(int64(int8(b))))
		}
	default:
		return data.Value{}
	}
	return data.Array(items)
}

func decodeArray(text []byte, delimiter byte, nullable bool, decode Decoder, slab *data.Slab) (_ data.Value, newLabel error) {
	start := bytes.IndexByte(text, '{') // Bounds may come first.
	if start < 0 || text[len(text)-1] != '}' {
		return data.Value{}, errMalformed
	}
	if text = text[start+1 : len(text)-1]; len(text) > 0 && text[0] == '{' {
		return data.Value{}, errors.New("an array of several dimensions has no form: exclude the column")
	}
	items := slab.Values(bytes.Count(text, []byte{delimiter}) + 1)[:0]
	for len(text) > 0 {
		var item []byte
		if text[0] == '"' {
			item, text = cutQuoted(text)
			text = bytes.TrimPrefix(text, []byte{delimiter})
		} else if item, text, _ = bytes.Cut(text, []byte{delimiter}); string(item) == "NULL" {
			if items = append(items, data.Value{}); !nullable {
				return data.Value{}, errors.New("an array of this type cannot hold a null")
			}
			continue
		}
		v, err := decode(item, slab)
		if errors.Is(err, ErrNewLabel) {
			newLabel = err
		} else if err != nil {
			return data.Value{}, err
		}
		items = append(items, v)
	}
	return data.Array(items), newLabel
}

// cutQuoted reads the string in double quotes, with backslashes for escapes, that text starts with.
func cutQuoted(text []byte) (inner, rest []byte) {
	text = text[1:]
	for {
		i := bytes.IndexAny(text, `"\`)
		switch {
		case i < 0 || text[i] == '\\' && i+1 == len(text):
			return append(inner, text...), nil
		case text[i] == '\\':
			inner, text = append(append(inner, text[:i]...), text[i+1]), text[i+2:]
		case inner == nil:
			return text[:i], text[i+1:]
		default:
			return append(inner, text[:i]...), text[i+1:]
		}
	}
}
