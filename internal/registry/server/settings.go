package server

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

func (s *Server) writable(subject string) error {
	if mode := s.modeOf(subject); mode == readOnly || mode == readOnlyOverride {
		return fail(42205, "Subject %s is in read-only mode", cmp.Or(subject, "__GLOBAL"))
	}
	return nil
}

// ownOnly reports whether a call asks for a subject's own setting rather than the one in force.
func (r *request) ownOnly() bool { return r.subject != "" && !r.flag("defaultToGlobal") }

func (s *Server) getConfig(r *request) (any, error) {
	if _, set := s.configs[r.subject]; !set && r.ownOnly() {
		return nil, fail(40408, "Subject '%s' does not have subject-level compatibility configured", r.subject)
	}
	return s.configOf(r.subject), nil
}

func (s *Server) putConfig(r *request) (any, error) {
	var body map[string]any
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	updated := s.configs[r.subject]
	for name, value := range body {
		switch normalize, isBool := value.(bool); {
		case value == nil:
		case name == "normalize" && isBool:
			updated.Normalize = &normalize
		case name == "compatibility" || name == "compatibilityLevel":
			if level, _ := value.(string); updated.Level.UnmarshalText([]byte(level)) != nil {
				return nil, fail(42203, "Invalid compatibility level. Valid values are none, backward, forward, full, "+
					"backward_transitive, forward_transitive, and full_transitive")
			}
			body[name] = updated.Level
		default:
			return nil, fail(http.StatusUnprocessableEntity, "This registry cannot set %q so: it has compatibility, and normalize as true or false", name)
		}
	}
	if updated == (config{}) {
		return nil, fail(42203, "The body sets neither compatibility nor normalize")
	}
	if err := s.writable(r.subject); err != nil {
		return nil, err
	}
	return body, s.store(r.ctx, change{recordKey{Type: keyConfig, Subject: r.subject}, updated})
}

func (s *Server) deleteConfig(r *request) (any, error) {
	if _, set := s.configs[r.subject]; !set && r.subject != "" {
		return nil, noSubject(r.subject)
	}
	if err := s.writable(r.subject); err != nil {
		return nil, err
	}
	previous := s.configOf(r.subject)
	return previous, s.store(r.ctx, change{key: recordKey{Type: keyConfig, Subject: r.subject}})
}

func (s *Server) getMode(r *request) (any, error) {
	if _, set := s.modes[r.subject]; !set && r.ownOnly() {
		return nil, fail(40409, "Subject '%s' does not have subject-level mode configured", r.subject)
	}
	return mode{s.modeOf(r.subject)}, nil
}

func (s *Server) putMode(r *request) (any, error) {
	var wanted mode
	if err := r.decode(&wanted); err != nil {
		return nil, err
	}
	wanted.Mode = strings.ToUpper(wanted.Mode)
	if !slices.Contains([]string{readWrite, readOnly, readOnlyOverride, importing}, wanted.Mode) {
		return nil, fail(42204, "Invalid mode. Valid values are READWRITE, READONLY, READONLY_OVERRIDE, and IMPORT.")
	}
	if wanted.Mode == importing && s.modeOf(r.subject) != importing && !r.flag("force") &&
		len(s.where(func(e *entry) bool { return !e.Deleted && (r.subject == "" || e.Subject == r.subject) })) > 0 {
		return nil, fail(42205, "Cannot import since found existing subjects: delete them, or set force=true")
	}
	return wanted, s.store(r.ctx, change{recordKey{Type: keyMode, Subject: r.subject}, wanted})
}

func (s *Server) deleteMode(r *request) (any, error) {
	previous, set := s.modes[r.subject]
	if !set && r.subject != "" {
		return nil, noSubject(r.subject)
	}
	return mode{cmp.Or(previous.Mode, readWrite)}, s.store(r.ctx, change{key: recordKey{Type: keyMode, Subject: r.subject}})
}
