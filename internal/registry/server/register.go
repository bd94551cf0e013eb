package server

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace-cdc/millrace/internal/registry"
)

// candidate is the schema in a request, in the form that would be stored.
type candidate struct {
	sr.SubjectSchema
	parsed     registry.Parsed
	normalized bool
}

func (s *Server) candidate(r *request) (*candidate, error) {
	var body struct {
		Schema      string
		SchemaType  string
		References  []sr.SchemaReference
		ID, Version int32
		Metadata    map[string]any
		RuleSet     map[string]any
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	switch {
	case len(body.RuleSet) > 0:
		return nil, fail(42210, "This registry keeps no rules: remove the ruleSet")
	case len(body.Metadata) > 0:
		return nil, fail(42201, "This registry keeps no metadata: remove it")
	case body.Schema == "":
		return nil, fail(42201, "Empty schema")
	}
	c := &candidate{normalized: r.flag("normalize")}
	if normalize := s.configOf(r.subject).Normalize; normalize != nil && *normalize {
		c.normalized = true
	}
	c.Subject, c.ID, c.Version = r.subject, int(body.ID), int(body.Version)
	c.Schema = sr.Schema{Schema: body.Schema, References: body.References}
	if c.Type.UnmarshalText([]byte(body.SchemaType)) != nil {
		return nil, fail(42201, "Invalid schema type %q", body.SchemaType)
	}
	for i, reference := range c.References {
		e, err := s.find(reference.Subject, strconv.Itoa(reference.Version), false)
		if err != nil {
			return nil, fail(42201, "Invalid schema: reference %q: %v", reference.Name, err)
		}
		c.References[i].Version = e.Version // pins "latest"
	}
	var err error
	if c.parsed, err = s.parse(c.Schema); err != nil {
		return nil, err
	}
	c.Schema.Schema = c.parsed.Text(c.normalized)
	if c.normalized {
		c.References = byName(c.References)
	}
	c.GUID = uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s %#v %s", c.Type, append([]sr.SchemaReference{}, c.References...), c.Schema.Schema)).String()
	return c, nil
}

func byName(references []sr.SchemaReference) []sr.SchemaReference {
	return slices.SortedFunc(slices.Values(references), func(a, b sr.SchemaReference) int { return strings.Compare(a.Name, b.Name) })
}

func (s *Server) parse(schema sr.Schema) (registry.Parsed, error) {
	format := s.formats[schema.Type]
	if format == nil {
		return nil, fail(42201, "Invalid schema type %s: this registry does not accept it", schema.Type)
	}
	imports, err := registry.Imports(schema.References, func(reference sr.SchemaReference) (sr.Schema, error) {
		e, err := s.find(reference.Subject, strconv.Itoa(reference.Version), true)
		if err != nil {
			return sr.Schema{}, err
		}
		return e.Schema, nil
	})
	var parsed registry.Parsed
	if err == nil {
		parsed, err = format.Parse(schema.Schema, imports)
	}
	if err != nil {
		return nil, fail(42201, "Invalid %s schema: %v", schema.Type, err)
	}
	return parsed, nil
}

// is reports whether e holds just c's schema.
func (c *candidate) is(e *entry) bool {
	return e.Type == c.Type && e.Schema.Schema == c.Schema.Schema && slices.Equal(e.References, c.References)
}

// match returns the last of entries that holds c's schema, or nil.
func (s *Server) match(c *candidate, entries []*entry) *entry {
	for _, e := range slices.Backward(entries) {
		if c.is(e) {
			return e
		}
		if e.Type == c.Type && slices.Equal(byName(e.References), byName(c.References)) {
			// What was stored without normalizing, or by another server, may be another spelling.
			if parsed, err := s.parse(e.Schema); err == nil && parsed.Text(c.normalized) == c.Schema.Schema {
				return e
			}
		}
	}
	return nil
}

func (s *Server) lookUp(r *request) (any, error) {
	entries := s.versions(r.subject, r.flag("deleted"))
	if len(entries) == 0 {
		return nil, noSubject(r.subject)
	}
	c, err := s.candidate(r)
	if err != nil {
		return nil, err
	}
	if e := s.match(c, entries); e != nil {
		return s.formatted(r, e.SubjectSchema)
	}
	return nil, fail(40403, "Schema not found")
}

func (s *Server) register(r *request) (any, error) {
	c, err := s.candidate(r)
	if err != nil {
		return nil, err
	}
	live := s.versions(r.subject, false)
	if e := s.match(c, live); e != nil && (c.ID <= 0 || c.ID == e.ID) {
		return e.SubjectSchema, nil
	}
	if err := s.writable(r.subject); err != nil {
		return nil, err
	}
	switch imports := s.modeOf(r.subject) == importing; {
	case imports && c.ID <= 0:
		return nil, fail(42205, "Subject %s is in import mode: give the schema's id", r.subject)
	case !imports && c.ID > 0:
		return nil, fail(42205, "Subject %s is not in import mode", r.subject)
	case !imports:
		level := s.configOf(r.subject).Level
		if problems := s.conflicts(c, level, relevant(level, live)); len(problems) > 0 {
			return nil, fail(40901, "Schema being registered is incompatible with an earlier schema for subject %q under %s, details: [%s]",
				r.subject, level, strings.Join(problems, "; "))
		}
	}
	if err := s.number(c); err != nil {
		return nil, err
	}
	e := &entry{SubjectSchema: c.SubjectSchema}
	return e.SubjectSchema, s.store(r.ctx, change{e.key(), e})
}

// number gives c its id and version, or checks those that it asks for.
func (s *Server) number(c *candidate) error {
	if c.ID > 0 {
		if len(s.where(func(e *entry) bool { return e.ID == c.ID && !c.is(e) })) > 0 {
			return fail(42205, "Overwrite new schema with id %d is not permitted.", c.ID)
		}
	} else if same := s.where(c.is); len(same) > 0 {
		c.ID = same[0].ID
	} else {
		c.ID = s.lastID + 1
	}
	versions := each(s.subjects[c.Subject], versionOf)
	next := slices.Max(append(versions, 0)) + 1
	switch {
	case c.Version <= 0:
		c.Version = next
	case slices.Contains(versions, c.Version), c.Version != next && s.modeOf(c.Subject) != importing:
		return fail(42201, "Version %d is not free: the next version is %d", c.Version, next)
	}
	if max(c.ID, c.Version) > math.MaxInt32 {
		return fail(42205, "No id or version below 2^31 is left")
	}
	return nil
}

// relevant returns the versions that a level holds a new schema against.
func relevant(level sr.CompatibilityLevel, versions []*entry) []*entry {
	if strings.HasSuffix(level.String(), "_TRANSITIVE") {
		return versions
	}
	return versions[max(len(versions)-1, 0):]
}

// conflicts lists how c breaks a level with the newest of versions that it breaks it with.
func (s *Server) conflicts(c *candidate, level sr.CompatibilityLevel, versions []*entry) (problems []string) {
	if level == sr.CompatNone {
		return nil
	}
	for _, e := range slices.Backward(versions) {
		if e.Type != c.Type {
			return []string{fmt.Sprintf("version %d is of type %s, not %s", e.Version, e.Type, c.Type)}
		}
		old, err := s.parse(e.Schema)
		if err != nil {
			return []string{fmt.Sprintf("version %d: %v", e.Version, err)}
		}
		if level != sr.CompatForward && level != sr.CompatForwardTransitive {
			for _, problem := range c.parsed.CannotRead(old) {
				problems = append(problems, fmt.Sprintf("the new schema cannot read version %d: %s", e.Version, problem))
			}
		}
		if level != sr.CompatBackward && level != sr.CompatBackwardTransitive {
			for _, problem := range old.CannotRead(c.parsed) {
				problems = append(problems, fmt.Sprintf("version %d cannot read the new schema: %s", e.Version, problem))
			}
		}
		if len(problems) > 0 {
			break
		}
	}
	return problems
}

func (s *Server) testCompatibility(r *request) (any, error) {
	level := s.configOf(r.subject).Level
	versions := relevant(level, s.versions(r.subject, false))
	// Anything is compatible with the latest version of a subject that has none.
	if version := r.PathValue("version"); version != "" && (len(versions) > 0 || version != "latest") {
		e, err := s.find(r.subject, version, false)
		if err != nil {
			return nil, err
		}
		versions = []*entry{e}
	}
	c, err := s.candidate(r)
	if err != nil {
		return nil, err
	}
	problems := s.conflicts(c, level, versions)
	reply := map[string]any{"is_compatible": len(problems) == 0}
	if r.flag("verbose") {
		reply["messages"] = append([]string{}, problems...)
	}
	return reply, nil
}
