package data

import "fmt"

// Validate says why v is not a value of s, if it is not. A null passes where the
// schema is optional or has a default to stand in for it.
func (s *Schema) Validate(v Value) error {
	if v.IsNull() {
		if s.Optional() || !s.Default().IsNull() {
			return nil
		}
		return fmt.Errorf("null where a required %s is expected", s)
	}
	if v.Kind() != s.kind {
		return fmt.Errorf("%s where %s is expected", v.Kind(), s)
	}
	items := v.Items()
	if s.kind == KindStruct && len(items) != len(s.Fields()) {
		return fmt.Errorf("a struct of %d fields where %s has %d", len(items), s, len(s.Fields()))
	}
	for i, item := range items {
		switch {
		case s.kind == KindStruct:
			if err := s.Fields()[i].Schema.Validate(item); err != nil {
				return fmt.Errorf("field %q: %w", s.Fields()[i].Name, err)
			}
		case s.kind == KindMap && i%2 == 0:
			if err := s.Key().Validate(item); err != nil {
				return fmt.Errorf("map key: %w", err)
			}
		default:
			if err := s.Elem().Validate(item); err != nil {
				return fmt.Errorf("element: %w", err)
			}
		}
	}
	return nil
}
