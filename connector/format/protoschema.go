package format

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// A protoFile is a compiled schema.
type protoFile struct {
	protoreflect.FileDescriptor
	// showsMapEntries is set if the schema declares the entries of maps as explicit messages. Only then do message
	// indexes count them.
	showsMapEntries bool
}

// readProtoImports reads the imports of s recursively. It looks for each in dir and then in its parent directories, one
// of which is the root that protoc was given.
func readProtoImports(s *schema, dir string, seen map[string]*schema) error {
	file, err := parseProto(s.name, s.text)
	if err != nil {
		return err
	}
	for _, name := range file.GetDependency() {
		if _, err := standardProto(name); err == nil {
			continue
		}
		imported, ok := seen[name]
		if !ok {
			imported, err = findProto(name, dir)
			if errors.Is(err, fs.ErrNotExist) && builtInProto(name) != "" {
				continue
			} else if err != nil {
				return fmt.Errorf("the import %q: %w", name, err)
			}
			seen[name] = imported
			if len(seen) > maxImports {
				return fmt.Errorf("it imports more than %d files", maxImports)
			}
			if err := readProtoImports(imported, dir, seen); err != nil {
				return err
			}
		}
		s.imports = append(s.imports, imported)
	}
	return nil
}

func findProto(name, dir string) (*schema, error) {
	s, err := readSchema(name, filepath.Join(dir, name))
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if above, aboveErr := findProto(name, parent); !errors.Is(aboveErr, fs.ErrNotExist) {
			return above, aboveErr
		}
	}
	return s, err
}

// standardProto returns one of the files that come with protoc.
func standardProto(name string) (protocompile.SearchResult, error) {
	none := protocompile.ResolverFunc(func(string) (protocompile.SearchResult, error) {
		return protocompile.SearchResult{}, errors.New("the schema has no reference of this name")
	})
	return protocompile.WithStandardImports(none).FindFileByPath(name)
}

func parseProto(name, text string) (*descriptorpb.FileDescriptorProto, error) {
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(name, strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, err
	}
	return parsed.FileDescriptorProto(), nil
}

// explicitDescriptor returns the descriptor of a schema that declares its map entries explicitly, or nil for an
// ordinary schema text. Confluent's serializers register descriptors in Base64. Registries return those unchanged, or
// as a text with the option map_entry, which no compiler accepts.
func explicitDescriptor(name, text string) *descriptorpb.FileDescriptorProto {
	file := new(descriptorpb.FileDescriptorProto)
	if b, err := base64.StdEncoding.DecodeString(text); err == nil && proto.Unmarshal(b, file) == nil {
		file.Name = &name
		return file
	}
	if !strings.Contains(text, "map_entry") {
		return nil
	}
	file, err := parseProto(name, text)
	if err != nil || !markMapEntries(file.GetMessageType()) {
		return nil
	}
	return file
}

func markMapEntries(messages []*descriptorpb.DescriptorProto) (found bool) {
	for _, message := range messages {
		if slices.ContainsFunc(message.GetOptions().GetUninterpretedOption(), func(option *descriptorpb.UninterpretedOption) bool {
			return option.GetName()[0].GetNamePart() == "map_entry" && option.GetIdentifierValue() == "true"
		}) {
			message.Options, found = &descriptorpb.MessageOptions{MapEntry: new(true)}, true
			// The text may call them optional, which in proto3 would put each into a oneof.
			message.OneofDecl = nil
			for _, field := range message.GetField() {
				field.Proto3Optional, field.OneofIndex = nil, nil
			}
		}
		found = markMapEntries(message.GetNestedType()) || found
	}
	return found
}

func compileProto(s *schema) (*protoFile, error) {
	root := s.name
	if root == "" {
		root = "schema"
	}
	texts := map[string]string{}
	for _, each := range s.inOrder() {
		texts[each.name] = each.text
	}
	texts[root] = s.text
	resolve := func(name string) (protocompile.SearchResult, error) {
		standard, err := standardProto(name)
		text, ok := texts[name]
		if !ok {
			text = builtInProto(name)
		}
		if err == nil || !ok && text == "" {
			return standard, err
		} else if file := explicitDescriptor(name, text); file != nil {
			return protocompile.SearchResult{Proto: file}, nil
		}
		return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
	}
	compiler := protocompile.Compiler{Resolver: protocompile.ResolverFunc(resolve), MaxParallelism: 1}
	compiled, err := compiler.Compile(context.Background(), root)
	var file protoreflect.FileDescriptor
	if err == nil {
		file, err = rebuild(compiled[0], new(protoregistry.Files))
	}
	if err != nil {
		return nil, fmt.Errorf("it is no schema of Protobuf: %w", err)
	}
	return &protoFile{file, explicitDescriptor(root, s.text) != nil}, nil
}

// rebuild lets the Protobuf runtime validate a file, which the compiler does not do fully for a descriptor. The result
// also drops the syntax tree, which saves memory.
func rebuild(file protoreflect.FileDescriptor, done *protoregistry.Files) (protoreflect.FileDescriptor, error) {
	if built, err := done.FindFileByPath(file.Path()); err == nil {
		return built, nil
	}
	for i := range file.Imports().Len() {
		if _, err := rebuild(file.Imports().Get(i).FileDescriptor, done); err != nil {
			return nil, err
		}
	}
	built, err := protodesc.NewFile(protodesc.ToFileDescriptorProto(file), done)
	if err != nil {
		return nil, err
	}
	return built, done.RegisterFile(built)
}

// hasName reports whether a message has this name, with or without its package.
func hasName(message protoreflect.MessageDescriptor, name string) bool {
	full := string(message.FullName())
	return full == strings.TrimPrefix(name, ".") || full == string(message.ParentFile().Package())+"."+name
}

// message returns the message with this name, or the first message if name is "".
func (f *protoFile) message(name string) (protoreflect.MessageDescriptor, error) {
	var names []protoreflect.FullName
	for queue := []protoreflect.MessageDescriptors{f.Messages()}; len(queue) > 0; queue = queue[1:] {
		for i := range queue[0].Len() {
			if message := queue[0].Get(i); !message.IsMapEntry() {
				if name == "" || hasName(message, name) {
					return message, nil
				}
				names, queue = append(names, message.FullName()), append(queue, message.Messages())
			}
		}
	}
	return nil, fmt.Errorf("it has no message %q, but only %.300s", name, fmt.Sprint(names))
}

func (f *protoFile) isIndexed(message protoreflect.MessageDescriptor) bool {
	return f.showsMapEntries || !message.IsMapEntry()
}

func (f *protoFile) messageAt(indexes []int) (found protoreflect.MessageDescriptor, _ error) {
	among := f.Messages()
	for _, index := range indexes {
		found = nil
		for i, count := 0, 0; i < among.Len() && found == nil; i++ {
			if message := among.Get(i); f.isIndexed(message) {
				if count == index {
					found = message
				}
				count++
			}
		}
		if found == nil || found.IsMapEntry() {
			return nil, fmt.Errorf("the schema has no message with the indexes %v", indexes)
		}
		among = found.Messages()
	}
	return found, nil
}

func (f *protoFile) indexesOf(message protoreflect.MessageDescriptor) (indexes []int) {
	among := f.Messages()
	if parent, nested := message.Parent().(protoreflect.MessageDescriptor); nested {
		indexes, among = f.indexesOf(parent), parent.Messages()
	}
	index := 0
	for i := range message.Index() {
		if f.isIndexed(among.Get(i)) {
			index++
		}
	}
	return append(indexes, index)
}
