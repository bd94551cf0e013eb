package dbz

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// fieldRule removes or renames a field. Its path goes through arrays as if they were not there.
type fieldRule struct {
	namespaces *java.Regex
	path       []string
	// newName is "" to remove the field.
	newName string
}

func declareFieldRules(o *plugin.Options) (rules []fieldRule) {
	add := func(key, item, name, newName, form string) {
		parts := strings.Split(name, ".")
		if len(parts) < 3 || slices.Contains(parts, "") {
			o.Fault(key, "%q is not of the form %s", item, form)
			return
		}
		// A collection's name may hold dots, so each later dot may be the one before the field.
		pattern := "(?i)" + strings.ReplaceAll(parts[0]+`\.`+parts[1], "*", ".*")
		for path := parts[2:]; len(path) > 0; path = path[1:] {
			namespaces, err := java.CompileRegex(pattern)
			if err != nil {
				o.Fault(key, "%q does not start with a database and a collection: %v", item, err)
				return
			}
			if rules = append(rules, fieldRule{namespaces, path, newName}); strings.Contains(parts[1], "*") {
				return // That covers dots already.
			}
			pattern += regexp.QuoteMeta("." + path[0])
		}
	}
	const excludeKey, renameKey = "field.exclude.list", "field.renames"
	for _, item := range o.List(excludeKey, "", "The fields to leave out, each as database.collection.field.nested. The database and the collection may hold * for any text.",
		plugin.Formerly("field.blacklist")) {
		add(excludeKey, item, item, "", "database.collection.field")
	}
	for _, item := range o.List(renameKey, "", "The fields to rename, each as database.collection.field.nested:name. They apply in order, after "+excludeKey+".") {
		name, newName, _ := strings.Cut(item, ":")
		if newName == "" || strings.ContainsAny(newName, ":\x00") {
			name = ""
		}
		add(renameKey, item, name, newName, "database.collection.field:name")
	}
	return rules
}

func appendMember(dst, name []byte, v bson.RawValue) []byte {
	return append(appendHead(dst, name, v.Type), v.Value...)
}

func appendHead(dst, name []byte, t bson.Type) []byte {
	return append(append(append(dst, byte(t)), name...), 0)
}

// rewrite appends a document with the rule applied from node depth of its path on.
// With dotted, the names are paths, as in an update's changed fields. As in Java, a renamed field moves to the end.
func (r *fieldRule) rewrite(dst, doc []byte, depth int, dotted bool) ([]byte, error) {
	start, dst := bsoncore.AppendDocumentStart(dst)
	var err error
	members, renames := bsonjson.Members(doc), false
	for err == nil && members.Next() {
		switch reached, _ := r.follow(members.Name, depth, dotted); reached {
		case len(r.path):
			renames = r.newName != ""
		case 0:
			dst = appendMember(dst, members.Name, members.Value)
		default:
			dst, err = r.rewriteMember(dst, members.Name, members.Value, reached)
		}
	}
	if err == nil {
		err = members.Err()
	}
	for m := bsonjson.Members(doc); renames && err == nil && m.Next(); {
		if reached, end := r.follow(m.Name, depth, dotted); reached == len(r.path) {
			at := len(dst)
			dst = append(r.appendRenamed(append(dst, byte(m.Value.Type)), m.Name, end), 0)
			err = r.checkFree(doc, dst[at+1:len(dst)-1])
			dst = append(dst, m.Value.Value...)
		}
	}
	if err != nil {
		return nil, err
	}
	return bsoncore.AppendDocumentEnd(dst, start)
}

func (r *fieldRule) rewriteMember(dst, name []byte, v bson.RawValue, depth int) (_ []byte, err error) {
	switch v.Type {
	case bson.TypeEmbeddedDocument:
		return r.rewrite(appendHead(dst, name, v.Type), v.Value, depth, false)
	case bson.TypeArray:
		start, dst := bsoncore.AppendArrayStart(appendHead(dst, name, v.Type))
		items := bsonjson.Members(v.Value)
		for items.Next() {
			if dst, err = r.rewriteMember(dst, items.Name, items.Value, depth); err != nil {
				return nil, err
			}
		}
		if items.Err() != nil {
			return nil, items.Err()
		}
		return bsoncore.AppendArrayEnd(dst, start)
	default:
		return appendMember(dst, name, v), nil
	}
}

func (r *fieldRule) checkFree(doc, name []byte) error {
	for m := bsonjson.Members(doc); m.Next(); {
		if bytes.Equal(m.Name, name) {
			return fmt.Errorf("field.renames cannot rename %s to %s, which the document already has: choose another name, or exclude that field", strings.Join(r.path, "."), r.newName)
		}
	}
	return nil
}

// follow returns how far along the path a name leads from depth, or 0 if it leaves
// the path. If it reaches the rule's field, end is where that field's name ends in it.
func (r *fieldRule) follow(name []byte, depth int, dotted bool) (reached, end int) {
	if !dotted {
		if string(name) != r.path[depth] {
			return 0, 0
		}
		return depth + 1, len(name)
	}
	for node := range bytes.SplitSeq(name, []byte{'.'}) {
		end += len(node)
		if string(node) == r.path[depth] {
			if depth++; depth == len(r.path) {
				break
			}
		} else if depth == 0 || len(bytes.Trim(node, "0123456789")) > 0 {
			return 0, 0
		}
		end++
	}
	return depth, end
}

func (r *fieldRule) appendRenamed(dst, name []byte, end int) []byte {
	start := end - len(r.path[len(r.path)-1])
	return append(append(append(dst, name[:start]...), r.newName...), name[end:]...)
}

// fieldFilter applies a collection's rules in turn. Its results last until its next use.
type fieldFilter struct{ buffers [2][]byte }

func (f *fieldFilter) document(rules []*fieldRule, doc []byte, dotted bool) (_ []byte, err error) {
	for i, rule := range rules {
		if doc, err = rule.rewrite(f.buffers[i%2][:0], doc, 0, dotted); err != nil {
			return nil, err
		}
		f.buffers[i%2] = doc
	}
	return doc, nil
}

// path maps the dotted path of a removed field or a truncated array.
func (f *fieldFilter) path(rules []*fieldRule, path []byte) (_ []byte, kept bool) {
	turn := 0
	for _, rule := range rules {
		if reached, end := rule.follow(path, 0, true); reached == len(rule.path) {
			if rule.newName == "" {
				return nil, false
			}
			path = rule.appendRenamed(f.buffers[turn][:0], path, end)
			f.buffers[turn], turn = path, 1-turn
		}
	}
	return path, true
}
