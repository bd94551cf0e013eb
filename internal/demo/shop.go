// Package demo is the sample shop of millrace demo: a SQLite database that keeps
// changing, the connectors that copy it, and a query over its orders.
package demo

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver
)

// The topics of the shop's tables.
const (
	OrdersTopic   = topicPrefix + "orders"
	ProductsTopic = topicPrefix + "products"
	topicPrefix   = "shop."
)

// LargeOrdersTopic is what [Script] writes.
const LargeOrdersTopic = topicPrefix + "large-orders"

// Script keeps the large orders flowing into a topic of their own. The converter has put each row inside "payload".
const Script = `
SET 'auto.offset.reset' = 'earliest';

CREATE STREAM orders (payload STRUCT<id BIGINT, product STRING, quantity INT, cents BIGINT>)
  WITH (KAFKA_TOPIC = '` + OrdersTopic + `', VALUE_FORMAT = 'JSON', PARTITIONS = 1);

CREATE STREAM large_orders WITH (KAFKA_TOPIC = '` + LargeOrdersTopic + `') AS
  SELECT payload->product AS product, payload->id AS id, payload->quantity AS quantity, payload->cents AS cents
  FROM orders
  WHERE payload->quantity >= 3
  PARTITION BY payload->product;
`

const (
	now    = `strftime('%Y-%m-%d %H:%M:%f', 'now')`
	schema = `
CREATE TABLE IF NOT EXISTS products (
	id         INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
	name       TEXT NOT NULL UNIQUE,
	cents      INTEGER NOT NULL,
	sold       INTEGER NOT NULL DEFAULT 0,
	updated_at TIMESTAMP NOT NULL DEFAULT (` + now + `)
);
CREATE TABLE IF NOT EXISTS orders (
	id        INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL,
	product   TEXT NOT NULL,
	quantity  INTEGER NOT NULL,
	cents     INTEGER NOT NULL,
	placed_at TIMESTAMP NOT NULL DEFAULT (` + now + `)
);
INSERT OR IGNORE INTO products (name, cents) VALUES
	('rye flour', 340), ('spelt flour', 410), ('rolled oats', 220), ('semolina', 280), ('bran', 150), ('sourdough starter', 690);`
)

// Shop is the sample database, and the warehouse that it is copied into.
type Shop struct {
	Path, WarehousePath string
	db, warehouse       *sql.DB
}

// Open creates the shop in a folder, unless it is there already.
func Open(ctx context.Context, folder string) (*Shop, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	s := &Shop{Path: filepath.Join(folder, "shop.db"), WarehousePath: filepath.Join(folder, "warehouse.db")}
	var err error
	if s.db, err = open(ctx, s.Path, schema); err != nil {
		return nil, err
	}
	if s.warehouse, err = open(ctx, s.WarehousePath, "SELECT 1"); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

// open uses WAL, so that whoever looks in with sqlite3 is not locked out.
func open(ctx context.Context, path, prepare string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	if _, err := db.ExecContext(ctx, prepare); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return db, nil
}

// Close closes both databases.
func (s *Shop) Close() error { return errors.Join(s.db.Close(), s.warehouse.Close()) }

// Connectors returns the configs that copy the shop: orders by their ids, products by their last change.
func (s *Shop) Connectors() []map[string]string {
	source := func(table, mode string) map[string]string {
		return map[string]string{
			"name":                     table + "-source",
			"connector.class":          "io.confluent.connect.jdbc.JdbcSourceConnector",
			"connection.url":           "jdbc:sqlite:" + s.Path,
			"table.whitelist":          table,
			"mode":                     mode,
			"incrementing.column.name": "id",
			"poll.interval.ms":         "200",
			"topic.prefix":             topicPrefix,
		}
	}
	products := source("products", "timestamp+incrementing")
	products["timestamp.column.name"] = "updated_at"
	return []map[string]string{source("orders", "incrementing"), products, {
		"name":                         "warehouse-sink",
		"connector.class":              "io.confluent.connect.jdbc.JdbcSinkConnector",
		"connection.url":               "jdbc:sqlite:" + s.WarehousePath,
		"topics":                       OrdersTopic + "," + ProductsTopic,
		"insert.mode":                  "upsert",
		"pk.mode":                      "record_value",
		"pk.fields":                    "id",
		"auto.create":                  "true",
		"transforms":                   "table",
		"transforms.table.type":        "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.table.regex":       `shop\.(.*)`,
		"transforms.table.replacement": "$1",
	}}
}

// sell takes one order.
func (s *Shop) sell(ctx context.Context) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // nothing to undo after a commit
	quantity := 1 + rand.N(5)
	var product string
	var cents int
	err = tx.QueryRowContext(ctx, `UPDATE products SET sold = sold + ?, updated_at = `+now+`
		WHERE id = (SELECT id FROM products ORDER BY random() LIMIT 1) RETURNING name, cents`, quantity).Scan(&product, &cents)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO orders (product, quantity, cents) VALUES (?, ?, ?)`, product, quantity, quantity*cents); err != nil {
		return err
	}
	return tx.Commit()
}
