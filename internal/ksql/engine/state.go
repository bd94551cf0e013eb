package engine

import (
	"maps"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/plan"
)

// state is what the catalog's topic adds up to. It is never changed: a change gives a new one.
type state struct {
	sequence int64
	catalog  *plan.Catalog
	runs     map[string]*run
}

// change is what one statement did. It is a stored format, which every later release must read: see docs/sql-server.md.
// In each map a null removes the entry.
type change struct {
	Command string `json:"command"`
	Message string `json:"message,omitempty"`
	QueryID string `json:"queryId,omitempty"`
	plan.Catalog
	Runs  map[string]*run  `json:"runs,omitempty"`
	Marks map[string]*mark `json:"marks,omitempty"`
}

// run is how a persistent query runs. It stays when the query is replaced.
type run struct {
	Group string `json:"group"`
	// Starts says where to read a partition for which the group has no offset. One that it lacks is read from its beginning.
	Starts     offsets           `json:"starts,omitempty"`
	Paused     bool              `json:"paused,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
}

func (s *state) after(sequence int64, c *change) *state {
	return &state{
		sequence: sequence,
		catalog: &plan.Catalog{
			Sources: patched(s.catalog.Sources, c.Sources), Types: patched(s.catalog.Types, c.Types), Queries: patched(s.catalog.Queries, c.Queries),
			NextQuery: max(s.catalog.NextQuery, c.NextQuery),
		},
		runs: patched(s.runs, c.Runs),
	}
}

// changeTo returns the change that gives another catalog. The queries that it lacks lose their runs.
func (s *state) changeTo(next *plan.Catalog) *change {
	c := &change{Runs: map[string]*run{}, Marks: map[string]*mark{}, Catalog: plan.Catalog{
		Sources: difference(s.catalog.Sources, next.Sources), Types: difference(s.catalog.Types, next.Types), Queries: difference(s.catalog.Queries, next.Queries),
		NextQuery: next.NextQuery,
	}}
	for id, query := range c.Queries {
		if query == nil {
			c.Runs[id] = nil
		}
	}
	return c
}

func (c *change) isEmpty() bool {
	return len(c.Sources)+len(c.Types)+len(c.Queries)+len(c.Runs)+len(c.Marks) == 0
}

func (c *change) status() entity.CommandStatus {
	status := entity.CommandStatus{Status: "SUCCESS", Message: c.Message}
	if c.QueryID != "" {
		status.QueryID = &c.QueryID
	}
	return status
}

func difference[T any](old, next map[string]*T) map[string]*T {
	patch := map[string]*T{}
	for key := range old {
		patch[key] = nil
	}
	for key, value := range next {
		if patch[key] = value; value == old[key] {
			delete(patch, key)
		}
	}
	return patch
}

func patched[T any](old, patch map[string]*T) map[string]*T {
	if len(patch) == 0 {
		return old
	}
	next := make(map[string]*T, len(old)+len(patch))
	maps.Copy(next, old)
	for key, value := range patch {
		if next[key] = value; value == nil {
			delete(next, key)
		}
	}
	return next
}
