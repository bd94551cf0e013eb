package postgres

import (
	"context"
	"slices"

	"github.com/millrace-cdc/millrace/internal/debezium/relational"
	"github.com/millrace-cdc/millrace/plugin"
)

// tableInfo is what the catalog says of a table as a whole.
type tableInfo struct {
	relational.TableID
	oid uint32
	// parent is the table that this is a partition of, and partitions are its own.
	parent     *tableInfo
	partitions []*tableInfo

	partitioned, unlogged bool
	// identity is its REPLICA IDENTITY in the words of ALTER TABLE, and identified says that this tells rows apart.
	identity           string
	identified, hasKey bool

	owned, usable, readable, hidesRows bool
	selected, published                bool
	// entry is the OID of its place in the publication's list, if it has one. Later entries have greater ones.
	// joinedLate says that the table is older than that, so that the log may lack some of its rows.
	entry      uint32
	joinedLate bool
}

// leaves returns the tables that hold its rows.
func (t *tableInfo) leaves() (all []*tableInfo) {
	if !t.partitioned {
		return []*tableInfo{t}
	}
	for _, partition := range t.partitions {
		all = append(all, partition.leaves()...)
	}
	return all
}

// findings are the tables and the publication at one moment.
type findings struct {
	all, captured []*tableInfo
	// silent are partitioned tables that the filters select, though their changes come under other names.
	silent []*tableInfo
	pub    publicationInfo
}

type publicationInfo struct {
	exists, allTables, viaRoot bool
	// ours marks a list of tables that the connector made, and so may add to.
	ours bool
	// whole says that it sends inserts, updates and deletes.
	whole bool
}

func (f *findings) ids() []relational.TableID { return idsOf(f.captured) }

func idsOf(tables []*tableInfo) []relational.TableID {
	ids := make([]relational.TableID, len(tables))
	for i, t := range tables {
		ids[i] = t.TableID
	}
	return ids
}

const tablesQuery = `
SELECT c.oid, n.nspname, c.relname, COALESCE(h.inhparent, 0), c.relkind = 'p', c.relpersistence = 'u',
       CASE c.relreplident WHEN 'd' THEN 'DEFAULT' WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' ELSE 'USING INDEX "' || COALESCE(replace(ic.relname, '"', '""'), '') || '"' END,
       c.relreplident = 'f' OR c.relreplident = 'd' AND k.indexrelid IS NOT NULL OR c.relreplident = 'i' AND i.indexrelid IS NOT NULL, k.indexrelid IS NOT NULL,
       pg_has_role(c.relowner, 'USAGE'), has_schema_privilege(n.oid, 'USAGE') IS TRUE, has_any_column_privilege(c.oid, 'SELECT') IS TRUE,
       c.relrowsecurity AND row_security_active(c.oid),
       (n.nspname, c.relname) IN (SELECT schemaname, tablename FROM pg_publication_tables WHERE pubname = $1),
       COALESCE(e.oid, 0), (e.xmin::text <> (SELECT xmin::text FROM pg_type WHERE oid = c.reltype)) IS TRUE
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_publication_rel e ON e.prrelid = c.oid AND e.prpubid = (SELECT oid FROM pg_publication WHERE pubname = $1)
LEFT JOIN pg_inherits h ON h.inhrelid = c.oid AND c.relispartition
LEFT JOIN pg_index k ON k.indrelid = c.oid AND k.indisprimary AND k.indimmediate
LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisreplident LEFT JOIN pg_class ic ON ic.oid = i.indexrelid
WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND c.oid >= 16384
ORDER BY 2, 3`

// A column that older servers lack is read through JSON.
const publicationQuery = `
SELECT true, puballtables, (to_jsonb(p) ->> 'pubviaroot')::bool IS TRUE, obj_description(oid, 'pg_publication') IS NOT DISTINCT FROM $2, pubinsert AND pubupdate AND pubdelete
FROM pg_publication p WHERE pubname = $1`

func (s *source) survey(ctx context.Context, c *session) (*findings, error) {
	f := &findings{pub: publicationInfo{viaRoot: s.viaRoot}}
	if err := c.row(ctx, publicationQuery, []any{s.publication, ownComment}, &f.pub.exists, &f.pub.allTables, &f.pub.viaRoot, &f.pub.ours, &f.pub.whole); err != nil {
		return nil, err
	}
	var t tableInfo
	var parent uint32
	byOID, parents := map[uint32]*tableInfo{}, map[uint32]uint32{}
	targets := []any{
		&t.oid, &t.Namespace, &t.Name, &parent, &t.partitioned, &t.unlogged, &t.identity, &t.identified, &t.hasKey,
		&t.owned, &t.usable, &t.readable, &t.hidesRows, &t.published, &t.entry, &t.joinedLate,
	}
	err := c.each(ctx, tablesQuery, []any{s.publication}, targets, func() {
		table := t
		f.all, byOID[t.oid], parents[t.oid] = append(f.all, &table), &table, parent
	})
	if err != nil {
		return nil, err
	}
	selected := map[relational.TableID]bool{}
	for _, t := range f.all {
		if t.parent = byOID[parents[t.oid]]; t.parent != nil {
			t.parent.partitions = append(t.parent.partitions, t)
		}
		var known bool
		if t.selected, known = c.selected[t.TableID]; !known {
			if t.selected, err = s.Captures(t.TableID); err != nil {
				return nil, plugin.Fatal(err)
			}
		}
		selected[t.TableID] = t.selected
	}
	c.selected = selected
	for _, t := range f.all {
		f.place(t)
	}
	return f, nil
}

// place captures each row under the one name that its changes come under.
func (f *findings) place(t *tableInfo) {
	if !t.selected {
		return
	}
	if t.partitioned && !f.pub.viaRoot {
		if leaves := t.leaves(); len(leaves) > 0 && !slices.ContainsFunc(leaves, func(leaf *tableInfo) bool { return leaf.selected }) {
			f.silent = append(f.silent, t)
		}
		return
	}
	for above := t.parent; above != nil && f.pub.viaRoot; above = above.parent {
		if above.selected {
			return
		}
	}
	f.captured = append(f.captured, t)
}
