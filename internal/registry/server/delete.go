package server

import "slices"

func (s *Server) deleteSubject(r *request) (any, error) {
	all, live, permanent := s.versions(r.subject, true), s.versions(r.subject, false), r.flag("permanent")
	switch {
	case len(all) == 0:
		return nil, noSubject(r.subject)
	case permanent && len(live) > 0:
		return nil, fail(40405, "Subject '%s' was not deleted first before being permanently deleted", r.subject)
	case permanent:
		return each(all, versionOf), s.remove(r, all, s.erasures(all)...)
	case len(live) == 0:
		return nil, fail(40404, "Subject '%s' was soft deleted. Set permanent=true to delete permanently", r.subject)
	}
	upTo := subjectVersion{r.subject, live[len(live)-1].Version}
	return each(live, versionOf), s.remove(r, live, change{recordKey{Type: keyDeleteSubject, Subject: r.subject}, upTo})
}

func (s *Server) deleteVersion(r *request) (any, error) {
	version, permanent := r.PathValue("version"), r.flag("permanent")
	e, err := s.find(r.subject, version, false)
	if err != nil || permanent {
		e, err = s.find(r.subject, version, true)
	}
	switch {
	case err != nil:
		return nil, err
	case permanent && !e.Deleted:
		return nil, fail(40407, "Subject '%s' Version %d was not deleted first before being permanently deleted", r.subject, e.Version)
	case permanent:
		return e.Version, s.remove(r, []*entry{e}, s.erasures([]*entry{e})...)
	case e.Deleted:
		return nil, fail(40406, "Subject '%s' Version %d was soft deleted. Set permanent=true to delete permanently", r.subject, e.Version)
	}
	return e.Version, s.remove(r, []*entry{e}, change{e.key(), entry{e.SubjectSchema, true}})
}

// erasures are the changes that delete entries for good.
func (s *Server) erasures(entries []*entry) []change {
	keepID := change{recordKey{Type: keyDeleteSubject, Subject: lastIDSubject}, subjectVersion{lastIDSubject, s.lastID}}
	return append([]change{keepID}, each(entries, func(e *entry) change { return change{key: e.key()} })...)
}

// remove stores the changes that delete entries, unless another schema needs one of them.
func (s *Server) remove(r *request, entries []*entry, changes ...change) error {
	if err := s.writable(r.subject); err != nil {
		return err
	}
	for _, e := range entries {
		// A softly deleted schema is still served by id, so what it refers to may not be erased.
		for _, referrer := range s.referrers(e, e.Deleted) {
			if !slices.Contains(entries, referrer) {
				return fail(42206, "One or more references exist to version %d of subject '%s', as from version %d of '%s'",
					e.Version, e.Subject, referrer.Version, referrer.Subject)
			}
		}
	}
	if !entries[0].Deleted && len(entries) == len(s.versions(r.subject, false)) { // a subject's settings go with its last version
		changes = append(changes, change{key: recordKey{Type: keyConfig, Subject: r.subject}}, change{key: recordKey{Type: keyMode, Subject: r.subject}})
	}
	return s.store(r.ctx, changes...)
}
