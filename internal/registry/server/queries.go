package server

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// each maps entries to a list that is never JSON's null.
func each[T any](entries []*entry, of func(*entry) T) []T {
	list := make([]T, len(entries))
	for i, e := range entries {
		list[i] = of(e)
	}
	return list
}

func subjectOf(e *entry) string { return e.Subject }
func versionOf(e *entry) int    { return e.Version }

// page applies the offset and limit parameters.
func page[T any](r *request, list []T) []T {
	offset, _ := strconv.Atoi(r.URL.Query().Get("offset"))
	list = list[min(max(offset, 0), len(list)):]
	if limit, _ := strconv.Atoi(r.URL.Query().Get("limit")); limit > 0 {
		return list[:min(limit, len(list))]
	}
	return list
}

// visible applies the deleted, deletedOnly and subjectPrefix parameters.
func (r *request) visible() func(*entry) bool {
	deleted, deletedOnly := r.flag("deleted"), r.flag("deletedOnly")
	prefix := strings.TrimPrefix(r.URL.Query().Get("subjectPrefix"), ":*:") // all contexts, of which there is one
	return func(e *entry) bool {
		return (e.Deleted == deletedOnly || (deleted && !deletedOnly)) && strings.HasPrefix(e.Subject, prefix)
	}
}

func (s *Server) listTypes(*request) (any, error) { return slices.Sorted(maps.Keys(s.formats)), nil }

func (s *Server) listSchemas(r *request) (any, error) {
	entries := s.where(r.visible())
	if r.flag("latestOnly") {
		slices.Reverse(entries)
		entries = slices.CompactFunc(entries, func(a, b *entry) bool { return a.Subject == b.Subject })
		slices.Reverse(entries)
	}
	return page(r, each(entries, func(e *entry) sr.SubjectSchema { return e.SubjectSchema })), nil
}

func (s *Server) listSubjects(r *request) (any, error) {
	subjects := slices.Compact(each(s.where(r.visible()), subjectOf))
	if r.flag("deletedOnly") {
		subjects = slices.DeleteFunc(subjects, func(subject string) bool { return len(s.versions(subject, false)) > 0 })
	}
	return page(r, subjects), nil
}

// uses returns the entries of the schema that the path names, deleted or not.
func (s *Server) uses(r *request) ([]*entry, error) {
	name := r.PathValue("id") + r.PathValue("guid")
	entries := s.where(func(e *entry) bool { return strconv.Itoa(e.ID) == name || e.GUID == name })
	if len(entries) == 0 {
		return nil, fail(40403, "Schema %s not found", name)
	}
	return entries, nil
}

func (s *Server) getSchema(r *request) (any, error) {
	entries, err := s.uses(r)
	if err != nil {
		return nil, err
	}
	return s.formatted(r, sr.SubjectSchema{GUID: entries[0].GUID, Schema: entries[0].Schema})
}

func (s *Server) getSchemaText(r *request) (any, error) {
	entries, err := s.uses(r)
	if err != nil {
		return nil, err
	}
	schema, err := s.formatted(r, entries[0].SubjectSchema)
	return plain(schema.Schema.Schema), err
}

func only(entries []*entry, passes func(*entry) bool) []*entry {
	return slices.DeleteFunc(entries, func(e *entry) bool { return !passes(e) })
}

func (s *Server) listSubjectsOfSchema(r *request) (any, error) {
	entries, err := s.uses(r)
	return page(r, slices.Compact(each(only(entries, r.visible()), subjectOf))), err
}

func (s *Server) listVersionsOfSchema(r *request) (any, error) {
	entries, err := s.uses(r)
	return page(r, each(only(entries, r.visible()), func(e *entry) subjectVersion { return subjectVersion{e.Subject, e.Version} })), err
}

func noSubject(subject string) error { return fail(40401, "Subject '%s' not found.", subject) }

func (s *Server) listVersions(r *request) (any, error) {
	entries := s.versions(r.subject, r.flag("deleted") || r.flag("deletedOnly"))
	if len(entries) == 0 {
		return nil, noSubject(r.subject)
	}
	return page(r, each(only(entries, r.visible()), versionOf)), nil
}

// find returns a version of a subject, which is a number, "latest" or -1.
func (s *Server) find(subject, version string, deleted bool) (*entry, error) {
	number, err := strconv.ParseInt(version, 10, 32)
	latest := strings.EqualFold(version, "latest") || number == -1
	if !latest && (err != nil || number < 1) {
		return nil, fail(42202, "The version '%s' is not valid: use a number from 1 to 2^31-1, or \"latest\"", version)
	}
	entries := s.versions(subject, deleted)
	if len(entries) == 0 {
		return nil, noSubject(subject)
	}
	for _, e := range slices.Backward(entries) {
		if latest || e.Version == int(number) {
			return e, nil
		}
	}
	return nil, fail(40402, "Version %d not found.", number)
}

func (s *Server) getVersion(r *request) (any, error) {
	e, err := s.find(r.subject, r.PathValue("version"), r.flag("deleted"))
	if err != nil {
		return nil, err
	}
	return s.formatted(r, e.SubjectSchema)
}

func (s *Server) getVersionText(r *request) (any, error) {
	e, err := s.find(r.subject, r.PathValue("version"), r.flag("deleted"))
	if err != nil {
		return nil, err
	}
	schema, err := s.formatted(r, e.SubjectSchema)
	return plain(schema.Schema.Schema), err
}

func (s *Server) listReferrers(r *request) (any, error) {
	e, err := s.find(r.subject, r.PathValue("version"), true)
	if err != nil {
		return nil, err
	}
	ids := each(s.referrers(e, false), func(e *entry) int { return e.ID })
	slices.Sort(ids)
	return page(r, slices.Compact(ids)), nil
}
