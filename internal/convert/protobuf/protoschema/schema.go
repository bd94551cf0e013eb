// Package protoschema is Protobuf as a schema language of the registry: it
// parses, prints and compares .proto files, and touches neither disk nor network.
package protoschema

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/millrace-cdc/millrace/internal/registry"
)

// Format is the Protobuf [registry.Format].
type Format struct{}

// Type implements registry.Format.
func (Format) Type() sr.SchemaType { return sr.TypeProtobuf }

// Parse implements registry.Format.
func (Format) Parse(text string, imports []registry.Import) (registry.Parsed, error) {
	s, err := Parse(text, imports...)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Schema is a linked .proto file, and one of its messages.
type Schema struct {
	File protoreflect.FileDescriptor
	// Message is the type of the records: the file's first, unless [Schema.Select]
	// picked another. It is nil if the file has none.
	Message protoreflect.MessageDescriptor
	source  *source
}

// Select returns the schema with the message of a full name, or false if the file has none such.
func (s *Schema) Select(name protoreflect.FullName) (*Schema, bool) {
	for m := range allMessages(s.File.Messages()) {
		if m.FullName() == name {
			return &Schema{s.File, m, s.source}, true
		}
	}
	return s, false
}

// Name implements registry.Parsed.
func (s *Schema) Name() string {
	if s.Message == nil {
		return ""
	}
	return string(s.Message.FullName())
}

// Serialized returns the file as a FileDescriptorProto in base64, which clients without a .proto parser ask for.
func (s *Schema) Serialized() (string, error) {
	file := proto.CloneOf(s.source.file)
	file.Name = new("default")
	b, err := proto.MarshalOptions{Deterministic: true}.Marshal(file)
	return base64.StdEncoding.EncodeToString(b), err
}

// AppendIndexes appends the path from the file to the Message, as it stands between a record's schema id and its payload.
func (s *Schema) AppendIndexes(dst []byte) []byte {
	var path []int
	for d := protoreflect.Descriptor(s.Message); d.Parent() != nil; d = d.Parent() {
		path = append(path, d.Index())
	}
	if slices.Equal(path, []int{0}) {
		return append(dst, 0)
	}
	for _, n := range slices.Backward(append(path, len(path))) {
		dst = protowire.AppendVarint(dst, protowire.EncodeZigZag(int64(n)))
	}
	return dst
}

// MaxIndexBytes bounds the message indexes of a record.
const MaxIndexBytes = 32

var errIndexes = errors.New("the message indexes after the schema id name no message of the schema")

// SplitIndexes separates the message indexes from the payload that follows them.
func SplitIndexes(b []byte) (indexes, payload []byte, err error) {
	count, at := protowire.ConsumeVarint(b)
	if at < 0 || count%2 != 0 || count/2 > MaxIndexBytes {
		return nil, nil, errIndexes
	}
	for range count / 2 {
		_, n := protowire.ConsumeVarint(b[at:])
		if n < 0 || at+n > MaxIndexBytes {
			return nil, nil, errIndexes
		}
		at += n
	}
	return b[:at], b[at:], nil
}

// MessageAt returns the message that indexes from [SplitIndexes] name.
func (s *Schema) MessageAt(indexes []byte) (protoreflect.MessageDescriptor, error) {
	message, choices := s.Message, s.File.Messages()
	_, at := protowire.ConsumeVarint(indexes)
	for at > 0 && at < len(indexes) {
		zigzag, n := protowire.ConsumeVarint(indexes[at:])
		i := protowire.DecodeZigZag(zigzag)
		if n < 0 || i < 0 || i >= int64(choices.Len()) {
			return nil, errIndexes
		}
		message = choices.Get(int(i))
		choices, at = message.Messages(), at+n
	}
	if message == nil {
		return nil, errIndexes
	}
	return message, nil
}

// Param returns an entry of the params in a field's confluent.field_meta option, or "".
func Param(field protoreflect.FieldDescriptor, key string) (value string) {
	options, _ := field.Options().(*descriptorpb.FieldOptions)
	options.ProtoReflect().Range(func(option protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		if option.FullName() != "confluent.field_meta" || option.Message() == nil || option.IsList() {
			return true
		}
		params := option.Message().Fields().ByName("params")
		if params != nil && params.IsMap() && params.MapKey().Kind() == protoreflect.StringKind {
			if found := v.Message().Get(params).Map().Get(protoreflect.ValueOfString(key).MapKey()); found.IsValid() {
				value = found.String()
			}
		}
		return false
	})
	return value
}

// List is any of protoreflect's lists.
type List[T any] interface {
	Len() int
	Get(int) T
}

// Slice returns the items of a list.
func Slice[T any](list List[T]) []T {
	items := make([]T, list.Len())
	for i := range items {
		items[i] = list.Get(i)
	}
	return items
}

// RealOneof returns the oneof of a field, unless that only stands for the label optional.
func RealOneof(field protoreflect.FieldDescriptor) protoreflect.OneofDescriptor {
	if oneof := field.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		return oneof
	}
	return nil
}

// TypeName names a field's type as a .proto file does.
func TypeName(field protoreflect.FieldDescriptor) string {
	switch {
	case field.Message() != nil:
		return string(field.Message().FullName())
	case field.Enum() != nil:
		return string(field.Enum().FullName())
	default:
		return fmt.Sprint(field.Kind())
	}
}

func allMessages(list protoreflect.MessageDescriptors) func(func(protoreflect.MessageDescriptor) bool) {
	return func(yield func(protoreflect.MessageDescriptor) bool) {
		for queue := Slice(list); len(queue) > 0 && yield(queue[0]); {
			queue = append(queue[1:], Slice(queue[0].Messages())...)
		}
	}
}
