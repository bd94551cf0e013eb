package server

import "github.com/twmb/franz-go/pkg/sr"

// formatted applies format=serialized, with which clients that cannot parse a .proto
// file ask for its descriptor. A schema language without such a form keeps its text.
func (s *Server) formatted(r *request, schema sr.SubjectSchema) (sr.SubjectSchema, error) {
	if r.URL.Query().Get("format") != "serialized" {
		return schema, nil
	}
	parsed, err := s.parse(schema.Schema)
	if descriptor, ok := parsed.(interface{ Serialized() (string, error) }); ok {
		schema.Schema.Schema, err = descriptor.Serialized()
	}
	return schema, err
}
