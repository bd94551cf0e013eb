package protoschema

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

const (
	maxText     = 2 << 20
	maxBrackets = 1000 // open at once
	metaNumber  = 1088 // of each of Confluent's options
)

// source is a file with what linking forgets of its spelling, which decides its id in a registry.
type source struct {
	file *descriptorpb.FileDescriptorProto
	// types has the type of each field as it was written.
	types map[protoreflect.FullName]string
	// sugared has the entry messages that stand for map<K, V>.
	sugared  map[protoreflect.FullName]bool
	usesMeta bool
}

func readSource(path, text string) (*source, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("the schema is longer than %d bytes", maxText)
	}
	s := &source{file: new(descriptorpb.FileDescriptorProto), types: map[protoreflect.FullName]string{}, sugared: map[protoreflect.FullName]bool{}}
	serialized, err := base64.StdEncoding.DecodeString(text)
	isText := err != nil
	if isText {
		s.file, err = parseText(path, text)
	} else if (proto.UnmarshalOptions{RecursionLimit: MaxDepth}).Unmarshal(serialized, s.file) != nil {
		err = errors.New("the schema is neither a .proto file nor a FileDescriptorProto in base64")
	}
	if err != nil {
		return nil, err
	}
	if s.file.GetSyntax() == "editions" {
		return nil, errors.New("editions are not supported: use proto2 or proto3")
	}
	s.file.Name, s.file.SourceCodeInfo = &path, nil
	s.noteOptions(s.file)
	return s, walk.DescriptorProtos(s.file, func(name protoreflect.FullName, element proto.Message) error {
		s.noteOptions(element)
		switch element := element.(type) {
		case *descriptorpb.FieldDescriptorProto:
			return s.noteField(name, element)
		case *descriptorpb.DescriptorProto:
			if isText {
				s.noteMaps(name, element)
			}
		}
		return nil
	})
}

func parseText(path, text string) (*descriptorpb.FileDescriptorProto, error) {
	open := 0
	for _, c := range []byte(text) {
		switch c {
		case '{', '[', '<':
			open++
		case '}', ']', '>':
			open = max(open-1, 0)
		}
		if open > maxBrackets {
			return nil, fmt.Errorf("the schema is nested more than %d deep", maxBrackets)
		}
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	// The parser's validation refuses the option map_entry, which registries write. The linked file is validated instead.
	result, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, err
	}
	return result.FileDescriptorProto(), nil
}

func (s *source) noteField(name protoreflect.FullName, field *descriptorpb.FieldDescriptorProto) error {
	if field.GetType() == descriptorpb.FieldDescriptorProto_TYPE_GROUP {
		return fmt.Errorf("%s is a group, and groups are not supported: use a nested message", name)
	}
	if field.TypeName != nil {
		s.types[name] = *field.TypeName
		for _, known := range []string{"confluent.type.", "google.type.", "google.protobuf."} {
			if strings.HasPrefix(*field.TypeName, known) { // or a package such as io.confluent would hide it
				field.TypeName = new("." + *field.TypeName)
			}
		}
	}
	return nil
}

// noteMaps puts the entries of map<K, V> after the declared messages, where Confluent's
// message indexes count them, and takes in an entry that is written out.
func (s *source) noteMaps(name protoreflect.FullName, message *descriptorpb.DescriptorProto) {
	var declared, entries []*descriptorpb.DescriptorProto
	for _, nested := range message.NestedType {
		if nested.GetOptions().GetMapEntry() {
			entries = append(entries, nested)
			s.sugared[name.Append(protoreflect.Name(nested.GetName()))] = true
			continue
		}
		declared = append(declared, nested)
		if o := nested.Options; o != nil {
			o.UninterpretedOption = slices.DeleteFunc(o.UninterpretedOption, func(u *descriptorpb.UninterpretedOption) bool {
				isEntry := u.Name[0].GetNamePart() == "map_entry" && u.GetIdentifierValue() == "true"
				if isEntry {
					o.MapEntry = &isEntry
				}
				return isEntry
			})
		}
	}
	message.NestedType = slices.Concat(declared, entries)
}

// noteOptions looks for Confluent's options, and anchors their names.
func (s *source) noteOptions(element proto.Message) {
	m := element.ProtoReflect()
	options := m.Get(m.Descriptor().Fields().ByName("options")).Message()
	s.usesMeta = s.usesMeta || bytes.HasPrefix(options.GetUnknown(), protowire.AppendTag(nil, metaNumber, protowire.BytesType))
	for _, option := range options.Interface().(interface {
		GetUninterpretedOption() []*descriptorpb.UninterpretedOption
	}).GetUninterpretedOption() {
		if part := option.Name[0]; strings.HasPrefix(part.GetNamePart(), "confluent.") && strings.HasSuffix(part.GetNamePart(), "_meta") {
			part.NamePart, s.usesMeta = new("."+part.GetNamePart()), true
		}
	}
}
