package main

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	_ "modernc.org/sqlite"

	"github.com/millrace-cdc/millrace/test/rig"
)

const rowsPerTransaction = 21_000

// A store is a database whose table "orders" is filled.
type store struct {
	props rig.Props
	// drivers are the peer's JDBC drivers, if the Java worker lacks them.
	drivers []string
	// peerReadURL and peerSink are the peer's tuning.
	peerReadURL string
	peerSink    rig.Props
	// json is a row as the source gives it.
	json func(order) []byte

	// newTable makes an empty table of orders, until t ends.
	newTable   func(t rig.T, table string)
	rowCounter func(table string) func() int
	digest     func(t rig.T, table string) string

	// drain reads the orders, and mergeRate upserts them, with no other work.
	drainName, mergeName string
	drain                func()
	mergeRate            func() float64
}

// mysqlStore syncs each commit and keeps a binary log, as a server does by default.
func (b *bench) mysqlStore() store {
	db := rig.StartMySQL(b, rig.Props{
		"innodb_buffer_pool_size": "1G", "innodb_redo_log_capacity": "2G", "innodb_flush_method": "fsync", "innodb_flush_log_at_trx_commit": "1", "sync_binlog": "1",
	}).NewDatabase(b)
	// Without TLS, as on PostgreSQL.
	url := db.JDBCURL() + "?sslMode=DISABLED&allowPublicKeyRetrieval=true"
	s := b.sqlStore(db.Open(b), strings.Replace(ordersColumns, "timestamp", "datetime", 1), onConflict(" ON DUPLICATE KEY UPDATE ", "%[1]s = VALUES(%[1]s)"), 3000,
		func(t time.Time) string { return t.Format("'" + time.DateTime + "'") })
	s.props = db.ConnectionProps().With(rig.Props{"connection.url": url})
	s.peerReadURL = url + "&useServerPrepStmts=true"
	s.peerSink = rig.Props{"connection.url": url + "&rewriteBatchedStatements=true&useLocalSessionState=true"}
	s.json = replacing(`"boolean"`, `"int8"`, `"paid":true`, `"paid":1`, `"paid":false`, `"paid":0`)
	return s
}

// sqliteStore is in WAL mode, so that counting rows holds up no writer.
func (b *bench) sqliteStore() store {
	path := filepath.Join(b.TempDir(), "orders.db")
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)")
	rig.Must(b, err)
	b.Cleanup(func() { _ = db.Close() })
	tail := onConflict(" ON CONFLICT (id) DO UPDATE SET ", "%[1]s = excluded.%[1]s")
	s := b.sqlStore(db, strings.Replace(ordersColumns, "bigint", "integer NOT NULL", 1), tail, 100,
		func(t time.Time) string { return fmt.Sprint(t.UnixMilli()) })
	s.mergeName, s.mergeRate = "prepared upsert", func() float64 {
		var t rig.Scope
		defer t.Close()
		s.newTable(&t, "merged")
		return b.preparedRate(db, "INSERT INTO merged VALUES ", tail)
	}
	s.props = rig.Props{"connection.url": "jdbc:sqlite:" + path}
	s.peerReadURL = s.props["connection.url"]
	s.peerSink = rig.Props{"connector.class": "baseline.UpsertConnector"}
	s.json = replacing(`"int32"`, `"int64"`)
	return s
}

// preparedRate writes all orders with prepared statements of several rows, since SQLite parses more slowly than it writes.
func (b *bench) preparedRate(db *sql.DB, head, tail string) float64 {
	const columns, rowsPerStatement, row = 8, 30, "(?,?,?,?,?,?,?,?)"
	values := make([]any, 0, columns*b.rows)
	for i := range b.rows {
		o, note := newOrder(i), any(nil)
		if o.note != nil {
			note = *o.note
		}
		values = append(values, o.id, int64(o.customer), o.sku, note, float64(o.cents)/100, o.weight, o.paid, o.placed.UnixMilli())
	}
	return b.rate(func() {
		for transaction := range slices.Chunk(values, columns*rowsPerTransaction) {
			tx, err := db.Begin()
			rig.Must(b, err)
			var statement *sql.Stmt // the commit closes it
			for arguments := range slices.Chunk(transaction, columns*rowsPerStatement) {
				if rows := len(arguments) / columns; statement == nil || rows < rowsPerStatement {
					statement, err = tx.Prepare(head + row + strings.Repeat(","+row, rows-1) + tail)
					rig.Must(b, err)
				}
				_, err = statement.Exec(arguments...)
				rig.Must(b, err)
			}
			rig.Must(b, tx.Commit())
		}
	})
}

// onConflict returns the end of an upsert: the clause, and an assignment for each column.
func onConflict(clause, assignment string) string {
	var assignments []string
	for _, column := range []string{"customer", "sku", "note", "amount", "weight", "paid", "placed"} {
		assignments = append(assignments, fmt.Sprintf(assignment, column))
	}
	return clause + strings.Join(assignments, ", ")
}

func replacing(oldAndNew ...string) func(order) []byte {
	replacer := strings.NewReplacer(oldAndNew...)
	return func(o order) []byte { return []byte(replacer.Replace(string(o.json()))) }
}

// sqlStore fills a database through database/sql. An upsert is a statement of some rows, and then the tail.
func (b *bench) sqlStore(db *sql.DB, columns, tail string, rowsPerStatement int, stamp func(time.Time) string) store {
	exec := func(t rig.T, statement string) {
		_, err := db.Exec(statement)
		rig.Must(t, err)
	}
	upserts := func(table string) []string {
		return b.transactions("INSERT INTO "+table+" VALUES ", tail, rowsPerStatement, stamp)
	}
	s := store{drivers: []string{rig.Libraries(b, "jdbc-drivers")}, drainName: "SELECT", mergeName: "multi-row upsert"}
	s.newTable = func(t rig.T, table string) {
		exec(t, "CREATE TABLE "+table+columns)
		t.Cleanup(func() { exec(t, "DROP TABLE "+table) })
	}
	exec(b, "CREATE TABLE orders"+columns)
	for _, transaction := range upserts("orders") {
		exec(b, transaction)
	}
	s.rowCounter = func(table string) func() int {
		return func() (highest int) { // rows arrive in order, and the digest shows whether all did
			rig.Must(b, db.QueryRow("SELECT coalesce(max(id), 0) FROM "+table).Scan(&highest))
			return highest
		}
	}
	s.digest = func(t rig.T, table string) string { return sqlDigest(t, db, table) }
	s.drain = func() { eachRow(b, db, "orders", func(*sql.Rows) {}) }
	s.mergeRate = func() float64 {
		var t rig.Scope
		defer t.Close()
		s.newTable(&t, "merged")
		ready := upserts("merged")
		return b.rate(func() {
			for _, transaction := range ready {
				exec(&t, transaction)
			}
		})
	}
	return s
}

// transactions returns scripts that write all orders.
func (b *bench) transactions(head, tail string, rowsPerStatement int, stamp func(time.Time) string) (scripts []string) {
	for from := 0; from < b.rows; from += rowsPerTransaction {
		script, end := []byte("BEGIN;"), min(from+rowsPerTransaction, b.rows)
		for i := from; i < end; i++ {
			if i%rowsPerStatement == 0 {
				script = append(script, head...)
			}
			o, note := newOrder(i), "NULL"
			if o.note != nil {
				note = "'" + *o.note + "'"
			}
			script = fmt.Appendf(script, "(%d,%d,'%s',%s,%d.%02d,%v,%t,%s),", o.id, o.customer, o.sku, note, o.cents/100, o.cents%100, o.weight, o.paid, stamp(o.placed))
			if (i+1)%rowsPerStatement == 0 || i+1 == end {
				script = append(script[:len(script)-1], tail+";"...)
			}
		}
		scripts = append(scripts, string(script)+"COMMIT")
	}
	return scripts
}

func eachRow(t rig.T, db *sql.DB, table string, each func(*sql.Rows)) {
	// Prepared, so that MySQL sends numbers in binary.
	statement, err := db.Prepare("SELECT * FROM " + table + " ORDER BY id")
	rig.Must(t, err)
	defer statement.Close()
	rows, err := statement.Query()
	rig.Must(t, err)
	defer rows.Close()
	for rows.Next() {
		each(rows)
	}
	rig.Must(t, rows.Err())
}

func sqlDigest(t rig.T, db *sql.DB, table string) string {
	hash, first := sha256.New(), ""
	var cells [8]sql.RawBytes
	eachRow(t, db, table, func(rows *sql.Rows) {
		rig.Must(t, rows.Scan(&cells[0], &cells[1], &cells[2], &cells[3], &cells[4], &cells[5], &cells[6], &cells[7]))
		var line bytes.Buffer
		for _, cell := range cells {
			if cell == nil {
				line.WriteString("NULL")
			}
			line.Write(cell)
			line.WriteByte('|')
		}
		if hash.Write(line.Bytes()); first == "" {
			first = line.String()
		}
	})
	return fmt.Sprintf("SHA-256 %x, starting with %s", hash.Sum(nil), first)
}
