package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

// ownComment marks a publication that the connector made as a list of tables. Releases to come must know it.
const ownComment = "Millrace adds the tables that it captures."

// publishing is what it takes for the server to send the changes of every captured table.
type publishing struct {
	// identities and statements are to be run in turn, which publishes added.
	identities, statements []string
	added                  []*tableInfo
	// left are the captured tables that stay unpublished, and faults say what to do.
	left   []*tableInfo
	faults plugin.Faults
}

// rights are those of the connector's role.
type rights struct{ super, creates bool }

func (c *session) rights(ctx context.Context) (r rights, err error) {
	err = c.row(ctx, "SELECT current_setting('is_superuser')::bool, has_database_privilege(current_database(), 'CREATE')", nil, &r.super, &r.creates)
	return r, err
}

// unidentified returns the tables among t's that PostgreSQL would refuse to update or delete from if t were published.
func unidentified(tables ...*tableInfo) (found []*tableInfo) {
	for _, t := range tables {
		for _, leaf := range t.leaves() {
			if !leaf.identified && !leaf.unlogged {
				found = append(found, leaf)
			}
		}
	}
	return found
}

// each words a statement for each of the first few tables.
func each(tables []*tableInfo, format string) string {
	const most = 10
	var statements []string
	for _, t := range tables[:min(len(tables), most)] {
		statements = append(statements, fmt.Sprintf(format, quoteTable(t.TableID)))
	}
	if len(tables) > most {
		statements = append(statements, fmt.Sprintf("and the same for %d more", len(tables)-most))
	}
	return strings.Join(statements, " ")
}

// list names tables for a publication, without those that inherit from them.
func list(tables []*tableInfo) string {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = "ONLY " + quoteTable(t.TableID)
	}
	return strings.Join(names, ", ")
}

const identityFix = "ALTER TABLE %s REPLICA IDENTITY FULL;"

func (s *source) planPublishing(f *findings, may rights) (p publishing) {
	p.identities, p.faults = s.planIdentities(f)
	if len(f.silent) > 0 {
		p.faults.Add(tablesKey, "selects the partitioned table %s, whose changes come under the names of its partitions: select those, "+
			"or set publish.via.partition.root=true and, if the publication exists, run ALTER PUBLICATION %s SET (publish_via_partition_root = true);", f.silent[0], quoteName(s.publication))
	}
	var unlogged, keyless, keylessRoots, missing []*tableInfo
	for _, t := range f.captured {
		switch {
		case t.published:
		case t.unlogged:
			unlogged = append(unlogged, t)
		case t.partitioned && !t.hasKey:
			keylessRoots = append(keylessRoots, t)
		case len(unidentified(t)) > 0:
			keyless = append(keyless, t)
		default:
			missing = append(missing, t)
		}
	}
	if p.left = slices.Concat(unlogged, keyless, keylessRoots); len(unlogged) > 0 {
		p.faults.Add(tablesKey, "selects unlogged tables, whose changes are not in the log: exclude them, or run %s", each(unlogged, "ALTER TABLE %s SET LOGGED;"))
	}
	if len(keyless) > 0 {
		p.faults.Add(tablesKey, "selects tables without a replica identity, and publishing them would make PostgreSQL refuse every UPDATE and DELETE of them: "+
			"exclude them, give them a primary key, or run %s", each(unidentified(keyless...), identityFix))
	}
	if len(keylessRoots) > 0 { // A new partition inherits a primary key, but no REPLICA IDENTITY.
		p.faults.Add(tablesKey, "selects the partitioned table %s, which has no primary key, and publishing it would make PostgreSQL refuse every UPDATE and DELETE of a new partition: "+
			"give it one, capture its partitions under their own names, or publish it yourself and give each partition a replica identity", keylessRoots[0])
	}
	if f.pub.exists {
		s.planAdding(&p, f, missing)
	} else {
		s.planCreating(&p, f, missing, may)
	}
	return p
}

func foreign(t *tableInfo) bool { return !t.owned }

func (s *source) planAdding(p *publishing, f *findings, missing []*tableInfo) {
	if len(missing) == 0 {
		return
	}
	statement := fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE %s", quoteName(s.publication), list(missing))
	switch mayAdd := s.autocreate == "filtered" || s.autocreate == "all_tables" && f.pub.ours; {
	case f.pub.allTables:
		p.faults.Add(tablesKey, "selects %s, whose changes the publication sends as those of its partitioned table: select that one", missing[0])
	case !mayAdd || slices.ContainsFunc(missing, foreign):
		p.faults.Add(publicationKey, "lacks captured tables, whose changes would never come: exclude them, or run %s;", statement)
	default:
		p.statements, p.added = []string{statement}, missing
		return
	}
	p.left = append(p.left, missing...)
}

func (s *source) planCreating(p *publishing, f *findings, tables []*tableInfo, may rights) {
	create, with := "CREATE PUBLICATION "+quoteName(s.publication), ""
	if s.viaRoot {
		with = " WITH (publish_via_partition_root = true)"
	}
	listed := create + with
	if len(tables) > 0 {
		listed = create + " FOR TABLE " + list(tables) + with
	}
	switch {
	case s.autocreate == "disabled":
		p.faults.Add(publicationKey, "names a publication that does not exist, and publication.autocreate.mode is disabled: run %s;", listed)
	case s.autocreate == "no_tables" && len(tables) > 0:
		p.faults.Add(publicationKey, "would be created empty, so the changes of the captured tables would never come: set publication.autocreate.mode=filtered, or run %s;", listed)
	case s.allTables && may.super && s.wantsAllTables(f):
		p.statements, p.added = []string{create + " FOR ALL TABLES" + with}, tables
	case !may.creates || slices.ContainsFunc(tables, foreign):
		p.faults.Add(publicationKey, "names a publication that does not exist, and role %s may not create it: have the owner of the tables run %s;", s.user, listed)
	default:
		p.statements, p.added = []string{listed + "; COMMENT ON PUBLICATION " + quoteName(s.publication) + " IS " + quoteText(ownComment)}, tables
	}
}

// wantsAllTables reports whether a publication for all tables is of use, and harms no table of today.
// It alone has the first changes of a table that is created later, but it breaks a later keyless one, so it is no default.
func (s *source) wantsAllTables(f *findings) bool {
	if len(unidentified(f.all...)) > 0 || s.viaRoot && slices.ContainsFunc(f.captured, func(t *tableInfo) bool { return t.parent != nil }) {
		return false
	}
	filter, existing := s.TableFilter(), map[string]bool{}
	for _, t := range f.all {
		existing[strings.ToLower(t.String())] = true
	}
	return filter.Excludes || len(filter.Patterns) == 0 || slices.ContainsFunc(filter.Patterns, func(pattern string) bool {
		return !existing[strings.ToLower(strings.ReplaceAll(pattern, `\.`, "."))]
	})
}

// unpublishedKey, with a table's OID, is in the task's memory while the log lacks that table's changes.
type unpublishedKey uint32

// publish brings the publication up to date. Unless the position is fresh, a table that joins it is copied, since its earlier changes were never sent.
//
// When the task starts, a fault stops it. Later, one about a new table must not stop the others, and is returned.
func (r *run) publish(ctx context.Context, f *findings, fresh bool) (plugin.Faults, error) {
	may, err := r.catalog.rights(ctx)
	if err != nil {
		return nil, err
	}
	p, kept := r.planPublishing(f, may), r.host.Kept()
	_, started := kept.Load(startedKey{})
	fatal := len(p.faults) > 0 && (!started || fresh)

	var lacking []*tableInfo
	for _, t := range f.captured {
		// Someone else may have added it, as another connector of the same publication does.
		unseen := t.joinedLate && r.at.entry != 0 && t.entry > r.at.entry
		if _, known := kept.Load(unpublishedKey(t.oid)); t.published && (known || unseen) {
			lacking = append(lacking, t)
		}
	}
	r.at.entry = 1 // which is older than any
	for _, t := range f.all {
		r.at.entry = max(r.at.entry, t.entry)
	}
	for _, t := range p.left {
		kept.Store(unpublishedKey(t.oid), true)
	}
	if lacking = append(lacking, p.added...); fatal {
		lacking = append(lacking, p.left...)
	}
	if !started && !r.Snapshot.Initially {
		// Without snapshots, a table that the filters have just taken in starts from now, as the config asks.
		lacking = slices.DeleteFunc(lacking, func(t *tableInfo) bool {
			expected, _ := r.capture.Copied(t.TableID) // A pattern that fails has stopped the survey.
			return !expected
		})
	}
	if !fresh && len(lacking) > 0 {
		if err := r.requestCopy(ctx, f, lacking); err != nil {
			return nil, err
		}
	}
	if fatal {
		return nil, plugin.Fatal(p.faults)
	}
	for _, t := range lacking {
		kept.Delete(unpublishedKey(t.oid))
	}
	if err := r.execAll(ctx, slices.Concat(p.identities, p.statements)); err != nil {
		return nil, err
	}
	return p.faults, r.noteEntries(ctx, p.added)
}

// noteEntries keeps the tables that the connector has just added from counting as someone else's additions.
func (r *run) noteEntries(ctx context.Context, added []*tableInfo) error {
	if len(added) == 0 {
		return nil
	}
	oids := make([]uint32, len(added))
	for i, t := range added {
		oids[i] = t.oid
	}
	const query = "SELECT e.oid FROM pg_publication_rel e JOIN pg_publication p ON p.oid = prpubid WHERE pubname = $1 AND prrelid = ANY($2) ORDER BY 1 DESC LIMIT 1"
	return r.catalog.row(ctx, query, []any{r.publication, oids}, &r.at.entry)
}

// requestCopy stores the request before the publication changes, so that no crash forgets it.
func (r *run) requestCopy(ctx context.Context, f *findings, tables []*tableInfo) error {
	if err := r.capture.SetTables(f.ids()); err != nil {
		return err
	}
	r.capture.Request(idsOf(tables)...)
	return r.store(ctx)
}
