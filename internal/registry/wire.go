package registry

import (
	"encoding/binary"
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace-cdc/millrace/data"
)

// ID is how a record names its schema: by number, or by GUID if that is set.
type ID struct {
	Number int
	GUID   string
}

func (id ID) String() string {
	if id.GUID != "" {
		return "GUID " + id.GUID
	}
	return "id " + strconv.Itoa(id.Number)
}

// AppendPrefix appends what stands before each payload: the magic byte and the schema's id.
func (s *Schema) AppendPrefix(dst []byte) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), uint32(s.ID))
}

var errNoID = errors.New("the bytes do not start with the magic byte and a schema id, so no Schema Registry serializer wrote them: " +
	"use the converter that matches the topic's format")

// Split separates the schema's ID from the payload of b, which is not nil. The ID is
// in a header of from, or else in front of b. Whatever follows the ID in a
// header, as Protobuf's message indexes do, is put in front of the payload.
func (c *Client) Split(from *data.Origin, b []byte) (id ID, payload []byte, err error) {
	framed, rest := b, []byte(nil)
	if c.idHeader != "" {
		for _, header := range from.Headers {
			if header.Name == c.idHeader && header.Value != nil {
				framed, rest = header.Value, b
			}
		}
	}
	id.Number, id.GUID, payload, err = new(sr.ConfluentHeader).DecodeIDOrGUID(framed)
	switch {
	case err != nil:
		return ID{}, nil, errNoID
	case rest == nil:
		return id, payload, nil
	case len(payload) == 0:
		return id, rest, nil
	default:
		return id, slices.Concat(payload, rest), nil
	}
}
