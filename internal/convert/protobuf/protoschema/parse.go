package protoschema

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/millrace-cdc/millrace/internal/registry"
)

// MaxDepth is the deepest nesting of messages. It is the limit of Protobuf's own parsers.
const MaxDepth = 100

// rootPath is no file name, so no import can mean the schema itself.
const rootPath = "(schema)"

// Parse reads a schema: the text of a .proto file, or a FileDescriptorProto in
// base64. It may import the given files and those that every registry knows.
func Parse(text string, imports ...registry.Import) (s *Schema, err error) {
	// The linker trusts a descriptor to have come from a parser, and one in base64 can be anything.
	defer func() {
		if failure := recover(); failure != nil {
			s, err = nil, fmt.Errorf("the descriptor is malformed: %v", failure)
		}
	}()
	l := loader{texts: map[string]string{}, loaded: map[string]linker.File{}}
	for _, i := range imports {
		l.texts[i.Name] = i.Text
	}
	if s, err = l.link(rootPath, text); err != nil {
		return nil, err
	}
	if messages := s.File.Messages(); messages.Len() > 0 {
		s.Message = messages.Get(0)
	}
	return s, nil
}

// loader links a schema with its imports.
type loader struct {
	texts  map[string]string
	loaded map[string]linker.File // nil while a file's own imports load
	files  protoregistry.Files
}

func (l *loader) load(path string) (linker.File, error) {
	if file, seen := l.loaded[path]; file != nil {
		return file, nil
	} else if seen {
		return nil, fmt.Errorf("%q imports itself", path)
	}
	l.loaded[path] = nil
	file := googleFile(path)
	if file == nil {
		text := cmp.Or(l.texts[path], confluentFile(path))
		if text == "" {
			return nil, fmt.Errorf("the import %q is not among the schema's references: register that file, and refer to it by this name", path)
		}
		s, err := l.link(path, text)
		if err != nil {
			return nil, fmt.Errorf("import %q: %w", path, err)
		}
		file = s.File
	} else if err := l.files.RegisterFile(file); err != nil {
		return nil, err
	}
	var err error
	l.loaded[path], err = linker.NewFileRecursive(file)
	return l.loaded[path], err
}

func (l *loader) link(path, text string) (*Schema, error) {
	src, err := readSource(path, text)
	if err != nil {
		return nil, err
	}
	declared := src.file.Dependency
	if src.usesMeta && !slices.Contains(declared, metaPath) { // Confluent's converter leaves this import out
		src.file.Dependency = append(slices.Clip(declared), metaPath)
	}
	imports := make(linker.Files, len(src.file.Dependency))
	for i, name := range src.file.Dependency {
		if imports[i], err = l.load(name); err != nil {
			return nil, err
		}
	}
	handler := reporter.NewHandler(nil)
	linked, err := linker.Link(parser.ResultWithoutAST(src.file), imports, nil, handler)
	if err == nil {
		_, err = options.InterpretOptions(linked, handler)
	}
	if err != nil {
		return nil, err
	}
	// Options of a descriptor in base64 are unknown fields until they are read with their extensions at hand.
	b, err := proto.Marshal(src.file)
	src.file = new(descriptorpb.FileDescriptorProto)
	if err == nil {
		err = proto.UnmarshalOptions{Resolver: linker.ResolverFromFile(linked)}.Unmarshal(b, src.file)
	}
	var file protoreflect.FileDescriptor
	if err == nil {
		file, err = protodesc.NewFile(src.file, &l.files)
	}
	if err == nil {
		err = l.files.RegisterFile(file)
	}
	src.file.Dependency = declared
	return &Schema{File: file, source: src}, err
}

// FromFile returns the schema of a compiled file that imports only what every registry knows.
func FromFile(file protoreflect.FileDescriptor) (*Schema, error) {
	b, err := proto.Marshal(protodesc.ToFileDescriptorProto(file))
	if err != nil {
		return nil, err
	}
	return Parse(base64.StdEncoding.EncodeToString(b))
}
