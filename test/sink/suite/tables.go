package suite

import (
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

func hostileNames(f Fixture) {
	f.Exec("CREATE TABLE bystander (id bigint)")
	quote := func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
	for _, name := range []string{`a"; DROP TABLE bystander; --`, `it's`, `sqlserver-.Employee`, `a.b.c.d`, `select`, `$1 ? :x \`, `ü 😀`, `excluded`, `s`, `t`} {
		if f.NoAstralNames {
			name = strings.ReplaceAll(name, "😀", "漢")
		}
		key, added := "k"+name, name+"2"
		preset := Optional(data.Spec{Type: data.TypeString, Default: data.String(name)})
		config := Props{"pk.fields": key}
		f.Write(f.Task(Automatic(), Replica(), config),
			Keyed(1, Record(name, Struct(name, data.TypeString), "old")), Keyed(2, Record(name, Struct(name, data.TypeString, added, preset), "gone", "gone")),
			Tombstone(name, 2))
		f.Write(f.Task(Replica(), config, Props{"insert.mode": "update"}), Keyed(1, Record(name, Struct(name, data.TypeString), name)))
		f.Expect(fmt.Sprintf("SELECT %s, %s, %s FROM %s", quote(key), quote(name), quote(added), quote(name)), "1,"+name+","+name)
	}
	f.Refuses(0, "ReplaceField", f.Task(Automatic()), Record("bystander", Struct("a\x00b", data.TypeInt64), 1))
	f.Expect("SELECT count(*) FROM bystander", "0")
}

func tableNames(f Fixture) {
	row := Struct("ID", data.TypeInt64)
	f.Write(f.Task(Automatic(), Props{"table.name.format": "k_${topic}", "table.name.normalize": "true", "topics.to.tables.mapping": "x:k_a_b"}),
		Record("a.b", row, 1), Record("x", row, 2))
	f.Expect(`SELECT "ID" FROM k_a_b ORDER BY 1`, "1 2")

	f.Write(f.Task(Automatic(), Props{"quote.sql.identifiers": "never"}), Record("Folded", row, 1))
	table := "folded"
	if f.CaseSensitiveTables {
		table = "Folded"
	}
	f.Write(f.Task(), Record(table, row, 2)) // the column differs in letter case only
	f.Expect("SELECT id FROM "+table+" ORDER BY id", "1 2")
}

func evolution(f Fixture) {
	required := data.SchemaOf(data.TypeInt64)
	preset := data.MustSchema(data.Spec{Type: data.TypeInt64, Default: data.Int64(7)})
	narrow, wide := Struct("id", required), Struct("id", required, "a", required, "b", preset)
	f.Write(f.Task(Automatic(), Upserts()), Record("t", narrow, 1), Record("t", wide, 2, 20, 21), Record("t", narrow, 2))
	f.Expect("SELECT * FROM t ORDER BY id", "1,NULL,7 2,20,21")
}

func racingTasks(f Fixture) {
	const tasks, rounds = 4, 5
	var group errgroup.Group
	for n := range tasks {
		sink := f.Sink(Automatic(), Upserts())
		task := Open(f, sink)
		group.Go(func() error {
			for round := range rounds {
				table := fmt.Sprint("t", round)
				wide := Struct("id", data.TypeInt64, "shared", data.TypeInt64, fmt.Sprint("own", n), data.TypeInt64)
				for _, r := range []data.Record{Record(table, Struct("id", data.TypeInt64), n), Record(table, wide, n, 1, 1)} {
					err := task.Write(f.Context(), []data.Record{r})
					for plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOutage { // another task held a lock for too long
						err = task.Write(f.Context(), []data.Record{r})
					}
					if err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	must(f, group.Wait())
	for round := range rounds {
		f.Expect(fmt.Sprint("SELECT sum(shared), sum(own0), sum(own1), sum(own2), sum(own3) FROM t", round), "4,1,1,1,1")
	}
}

func changedTables(f Fixture) {
	row := Struct("id", data.TypeInt64, "v", data.TypeFloat64)
	one := func(id int, v float64) data.Record { return Record("t", row, id, data.Float64(v)) }
	fixed, automatic := f.Task(Upserts()), f.Task(Upserts(), Automatic())
	f.Write(automatic, one(1, 0.5))
	f.Write(fixed, one(2, 0.5))

	f.Exec("DROP TABLE t", "CREATE TABLE t (v bigint, id bigint PRIMARY KEY)")
	f.Refuses(1, "rounded", fixed, one(1, 1), one(2, 0.5))
	f.Exec("ALTER TABLE t DROP COLUMN v", "ALTER TABLE t ADD COLUMN v double precision")
	f.Write(fixed, one(2, 0.5))

	f.Exec("ALTER TABLE t DROP COLUMN v")
	f.Refuses(0, "auto.evolve", fixed, one(3, 0.5))
	f.Write(automatic, one(3, 0.5))
	f.Expect("SELECT id, v FROM t ORDER BY id", "2,NULL 3,0.5")
	f.Write(fixed, one(3, 0.5))

	f.Exec("DROP TABLE t")
	f.Waits(0, "does not exist", fixed, one(4, 0.5), one(5, 0.5))
	f.Write(automatic, one(4, 0.5))
	f.Write(fixed, one(5, 0.5))
	f.Expect("SELECT id, v FROM t ORDER BY id", "4,0.5 5,0.5")
}
