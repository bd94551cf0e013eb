package jsonconv

import (
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/data"
)

// maxCachedText bounds the schema texts that are kept, whatever their number.
const maxCachedText = 16 << 20

// envelopes reads {"schema": ..., "payload": ...}. Most of such a record is its
// schema, which it recognises by comparing bytes with those of earlier records.
type envelopes struct {
	options     Options
	notEnvelope error

	recent     [4]*knownSchema // the latest first; compared before the schema's end is known
	known      map[string]*knownSchema
	knownText  int
	maxSchemas int
}

type knownSchema struct {
	text  string
	codec *Codec
}

func (e *envelopes) read(r *Cursor) (codec *Codec, v data.Value, err error) {
	if !r.Take('{') || r.Take('}') {
		return nil, v, e.refuse(r)
	}
	const none = -1
	payloadAt, early := none, false
	for more := true; more && err == nil; more = r.Take(',') {
		var name data.Value
		switch name, err = r.Name(); {
		case err != nil:
		case name.Text() == "schema" && codec == nil:
			codec, err = e.readSchema(r)
		case name.Text() != "payload" || payloadAt != none:
			err = e.refuse(r)
		case codec == nil:
			payloadAt, early = r.at, true
			_, err = r.Value()
		default:
			payloadAt = r.at
			v, err = codec.read(r)
		}
	}
	switch {
	case err != nil:
		return nil, v, err
	case codec == nil || payloadAt == none:
		return nil, v, e.refuse(r)
	case !r.Take('}') || !r.AtEnd():
		return nil, v, r.invalid()
	case early:
		r.at = payloadAt
		v, err = codec.read(r)
	}
	return codec, v, err
}

// refuse tells JSON that is no envelope, which an option mends, from what is no JSON.
func (e *envelopes) refuse(r *Cursor) error {
	if _, err := Compile(nil, e.options).Decode(r.text, nil); err != nil {
		return err
	}
	return e.notEnvelope
}

func (e *envelopes) readSchema(r *Cursor) (*Codec, error) {
	r.at = data.SkipJSONSpace(r.text, r.at)
	for _, known := range e.recent {
		// The text is a whole value, so a record that goes on with it has that schema.
		if known != nil && r.TakeText(known.text) {
			return known.codec, nil
		}
	}
	start := r.at
	if _, err := r.Value(); err != nil {
		return nil, err
	}
	known, err := e.lookUp(data.StringOf(r.text[start:r.at]).Text())
	if err != nil {
		return nil, fmt.Errorf(`the record's "schema": %w; %w`, err, e.notEnvelope)
	}
	copy(e.recent[1:], e.recent[:])
	e.recent[0] = known
	return known.codec, nil
}

func (e *envelopes) lookUp(text string) (*knownSchema, error) {
	if known := e.known[text]; known != nil {
		return known, nil
	}
	text = strings.Clone(text) // the schema shares it, and must not pin a whole fetch
	codec, err := compileText(text, e.options)
	if err != nil {
		return nil, err
	}
	if e.known == nil || len(e.known) >= e.maxSchemas || e.knownText >= maxCachedText {
		e.known, e.knownText = map[string]*knownSchema{}, 0
	}
	known := &knownSchema{text, codec}
	e.known[text] = known
	e.knownText += len(text)
	return known, nil
}

func compileText(schema string, o Options) (*Codec, error) {
	v, err := data.ParseJSON(data.String(schema).Bytes())
	if err != nil {
		return nil, err
	}
	s, err := parseSchema(v, o)
	if err != nil {
		return nil, err
	}
	return Compile(s, o), nil
}
