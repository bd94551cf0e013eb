package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"
)

// The kinds of record in the topic, under Confluent's names.
const (
	keySchema        = "SCHEMA"
	keyConfig        = "CONFIG"
	keyMode          = "MODE"
	keyDeleteSubject = "DELETE_SUBJECT"
	keyNoop          = "NOOP"
)

// lastIDSubject is the subject of a DELETE_SUBJECT record whose version is the
// highest id given out. It outlives compaction, so that records of a schema that
// was deleted for good are never read with another; to Confluent's server it means nothing.
const lastIDSubject = "__LAST_ID"

type recordKey struct {
	Type    string `json:"keytype"`
	Subject string `json:"subject,omitempty"`
	Version int    `json:"version,omitempty"`
	Magic   int    `json:"magic"`
}

// change is one record of the topic. A nil value is a tombstone.
type change struct {
	key   recordKey
	value any
}

// entry is one version of a subject.
type entry struct {
	sr.SubjectSchema
	Deleted bool `json:"deleted"`
}

func (e *entry) key() recordKey { return recordKey{keySchema, e.Subject, e.Version, 1} }

type subjectVersion struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

type config struct {
	Normalize *bool                 `json:"normalize,omitempty"`
	Level     sr.CompatibilityLevel `json:"compatibilityLevel,omitempty"`
}

type mode struct {
	Mode string `json:"mode"`
}

// state is what the topic says. The subject "" holds the global config and mode.
type state struct {
	subjects map[string][]*entry // by rising version
	configs  map[string]config
	modes    map[string]mode
	lastID   int
}

// apply takes in one record of the topic.
func (s *state) apply(rawKey, value []byte) error {
	var key recordKey
	if err := json.Unmarshal(rawKey, &key); err != nil {
		return fmt.Errorf("key: %w", err)
	}
	switch key.Type {
	case keySchema:
		return s.applySchema(key, value)
	case keyConfig:
		return applySetting(s.configs, key.Subject, value)
	case keyMode:
		return applySetting(s.modes, key.Subject, value)
	case keyDeleteSubject:
		var upTo subjectVersion
		if value == nil {
			return nil
		}
		if err := json.Unmarshal(value, &upTo); err != nil {
			return err
		}
		if key.Subject == lastIDSubject {
			s.lastID = max(s.lastID, upTo.Version)
		}
		for _, e := range s.subjects[key.Subject] {
			e.Deleted = e.Deleted || e.Version <= upTo.Version
		}
		return nil
	case keyNoop:
		return nil
	default:
		return fmt.Errorf("unknown key type %q", key.Type)
	}
}

func (s *state) applySchema(key recordKey, value []byte) error {
	entries := slices.DeleteFunc(s.subjects[key.Subject], func(e *entry) bool { return e.Version == key.Version })
	if value != nil {
		e := new(entry)
		if err := json.Unmarshal(value, e); err != nil {
			return err
		}
		entries = append(entries, e)
		slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.Version, b.Version) })
		s.lastID = max(s.lastID, e.ID)
	}
	if s.subjects[key.Subject] = entries; len(entries) == 0 {
		delete(s.subjects, key.Subject)
	}
	return nil
}

func applySetting[T any](settings map[string]T, subject string, value []byte) error {
	if value == nil {
		delete(settings, subject)
		return nil
	}
	var setting T
	err := json.Unmarshal(value, &setting)
	settings[subject] = setting
	return err
}

// versions returns a subject's versions, with or without the softly deleted ones.
func (s *state) versions(subject string, deleted bool) []*entry {
	return slices.DeleteFunc(slices.Clone(s.subjects[subject]), func(e *entry) bool { return e.Deleted && !deleted })
}

// where returns the entries that pass, by subject and version.
func (s *state) where(passes func(*entry) bool) []*entry {
	var found []*entry
	for _, entries := range s.subjects {
		for _, e := range entries {
			if passes(e) {
				found = append(found, e)
			}
		}
	}
	slices.SortFunc(found, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Version, b.Version))
	})
	return found
}

// referrers returns the entries that refer to target.
func (s *state) referrers(target *entry, deleted bool) []*entry {
	return s.where(func(e *entry) bool {
		return (deleted || !e.Deleted) && slices.ContainsFunc(e.References, func(r sr.SchemaReference) bool {
			return r.Subject == target.Subject && r.Version == target.Version
		})
	})
}

// configOf returns the config in force for a subject.
func (s *state) configOf(subject string) config {
	own, global := s.configs[subject], s.configs[""]
	return config{cmp.Or(own.Normalize, global.Normalize), cmp.Or(own.Level, global.Level, sr.CompatBackward)}
}

// The modes.
const (
	readWrite        = "READWRITE"
	readOnly         = "READONLY"
	readOnlyOverride = "READONLY_OVERRIDE"
	importing        = "IMPORT"
)

// modeOf returns the mode in force for a subject.
func (s *state) modeOf(subject string) string {
	if global := s.modes[""].Mode; global == readOnlyOverride {
		return global
	}
	return cmp.Or(s.modes[subject].Mode, s.modes[""].Mode, readWrite)
}
