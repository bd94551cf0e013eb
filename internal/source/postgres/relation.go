package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/plugin"
)

// relation is a table as the log describes it at the stream's position.
type relation struct {
	oid      uint32
	id       relational.TableID
	captured bool
	// byKey says that the identity is the primary key.
	byKey  bool
	logged []attribute
	// nullable are columns in which the log has shown a null, and labels the texts of enums that no schema lists.
	nullable, labels []string

	// table is nil until a change needs it.
	table *table
	// lacksKey says that old rows lack a column of the record's key.
	lacksKey bool
	// unchanged counts the updates that left out a large value.
	unchanged int64
}

func indexOf(shape []attribute, name string) int {
	return slices.IndexFunc(shape, func(a attribute) bool { return a.name == name })
}

// describe reads a Relation message, which comes before a table's first change and after its definition may have changed.
func (s *streamer) describe(w *wire) (err error) {
	r := &relation{oid: w.uint32(), id: relational.TableID{Namespace: cmp.Or(w.name(), "pg_catalog"), Name: w.name()}, byKey: w.byte() == 'd'}
	for range w.count() {
		r.logged = append(r.logged, attribute{identity: w.byte()&1 != 0, name: w.name(), typeOID: w.uint32(), modifier: int32(w.uint32())})
	}
	if r.captured, err = s.Captures(r.id); err != nil {
		return plugin.Fatal(err)
	}
	if earlier := s.relations[r.oid]; earlier != nil {
		r.unchanged = earlier.unchanged
	}
	if s.relations[r.oid] = r; r.captured {
		s.capture.AddTable(r.id)
	}
	return w.err()
}

func (s *streamer) relationOf(oid uint32) (*relation, error) {
	if r := s.relations[oid]; r != nil {
		return r, nil
	}
	return nil, plugin.Fatal(errors.New("the server sent a change of a table that it has not described"))
}

// resolve compiles the table. The log has the columns and their types; the rest
// comes from the catalog, which may be of a later time, and the log wins where they disagree.
func (s *streamer) resolve(ctx context.Context, r *relation) error {
	catalog, err := s.catalog.shapeOf(ctx, r.oid)
	if err != nil {
		return err
	}
	shape := r.merge(catalog)
	if r.table, err = s.catalog.compile(ctx, r.id, shape); err != nil {
		return err
	}
	r.lacksKey = slices.ContainsFunc(r.table.KeyColumns, func(i int) bool { return !shape[i].identity })
	return nil
}

func (r *relation) merge(catalog []attribute) []attribute {
	shape := slices.Clone(r.logged)
	for i := range shape {
		a := &shape[i]
		if j := indexOf(catalog, a.name); j >= 0 {
			a.notNull, a.keyPlace, a.comment = catalog[j].notNull && !slices.Contains(r.nullable, a.name), catalog[j].keyPlace, catalog[j].comment
			if catalog[j].typeOID == a.typeOID {
				a.expression = catalog[j].expression
			}
		}
	}
	keyLogged := r.byKey && slices.ContainsFunc(shape, func(a attribute) bool { return a.identity })
	keyDiffers := slices.ContainsFunc(shape, func(a attribute) bool { return a.identity != (a.keyPlace > 0) })
	keyIsNewer := slices.ContainsFunc(catalog, func(a attribute) bool { return a.keyPlace > 0 && indexOf(shape, a.name) < 0 })
	for i := range shape {
		switch a := &shape[i]; {
		case keyLogged && keyDiffers && a.identity:
			a.keyPlace, a.notNull = i+1, true
		case keyLogged && keyDiffers, !keyLogged && keyIsNewer:
			a.keyPlace = 0
		}
	}
	return shape
}
