//go:build integration

package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/millrace-cdc/millrace/test/rig"
)

const (
	markup   = `<img id=planted src=x onerror=document.title=1><b>bold</b>`
	password = "tiller-secret"
)

// TestPages is one story, in which each part needs those before it.
func TestPages(t *testing.T) {
	t.Parallel()
	s := story{browser: newBrowser(t), dev: startDev(t, nil), shop: newShop(t)}
	for _, part := range []func(){s.create, s.watch, s.breakAndMend, s.browse, s.query, s.deadLetters, s.narrow, s.crowd} {
		part()
	}
}

type story struct {
	browser
	dev  dev
	shop shop
}

func (s story) visit(page string) {
	s.t.Helper()
	s.until("the page "+page, "(page) => location.hash = page", "#/"+page)
}

func (s story) showsNoMarkup() {
	s.t.Helper()
	s.sees(markup)
	s.until("no element from a record", "() => !document.getElementById('planted')")
}

func (s story) create() {
	s.open(s.dev.URL)
	s.sees("Nothing flows yet")
	s.press("New connector")
	s.press("JdbcSourceConnector")
	s.sees("Main options")
	s.press("Create")
	s.seesIn(".field .fault", "required")
	s.until("the focus on a fault", "() => document.activeElement.ariaInvalid === 'true'")

	s.set("name", "orders")
	s.set("connection.password", password)
	s.set("mode", "incrementing")
	s.set("incrementing.column.name", "absent")
	s.set("table.whitelist", "orders")
	s.set("topic.prefix", "shop.")
	s.set("poll.interval.ms", "100")
	s.fill("[type=search]", "connection.url")
	s.fill(`[name="connection.url"]`, s.shop.url)
	s.press("Validate")
	s.seesIn(".field .fault", "absent")

	s.set("incrementing.column.name", "id")
	s.press("Preview")
	s.seesIn(".preview", `"item":"spelt"`)
	if reply := s.dev.Expect(200, "GET /console/api/topics", nil); reply.Has("shop.orders") {
		s.t.Errorf("the preview has made a topic: %s", reply.Body)
	}
	s.press("Create")
	s.seesIn("h1", `orders\s+Running`)
}

func (s story) watch() {
	s.seesIn(".stat", `Records\s+2\b`)
	s.seesIn(".config", "connection.password")
	if strings.Contains(s.text(), password) {
		s.t.Error("the page shows the password")
	}
	s.shop.exec("INSERT INTO orders (item) VALUES (?)", markup)
	s.seesIn(".stat", `Records\s+3\b`)
	s.until("a rate in the chart", "() => /^Throughput.*at most (0\\.)?[1-9]/.test(document.querySelector('.plot').ariaLabel)")
	s.press("Pause")
	s.seesIn("h1", "Paused")
	s.press("Resume")
	s.seesIn("h1", "Running")
	s.press("Map")
	s.seesIn(".node", "orders")
	s.seesIn(".topic", "shop.orders")
}

func (s story) breakAndMend() {
	s.shop.exec("ALTER TABLE orders RENAME COLUMN id TO number")
	s.seesIn(".reasons", `Failed[^]*\bid\b`)
	s.press("orders")
	s.seesIn(".notice.bad .reason", `\bid\b`)
	s.press("Edit")
	s.set("incrementing.column.name", "number")
	s.press("Save")
	s.seesIn("h1", `orders\s+Running`)
	s.shop.exec("INSERT INTO orders VALUES (9007199254740993, 'oats')")
	s.seesIn(".stat", `Records\s+1\b`)
	s.dev.Await("/connectors/orders/offsets", "9007199254740993")
	s.do(chromedp.Reload())
	s.seesIn("td", `incrementing 9007199254740993`)
	s.dev.Expect(200, "PUT /connectors/orders/apply", s.shop.source("shop.").With(rig.Props{
		"connector.class": "io.confluent.connect.jdbc.JdbcSourceConnector", "incrementing.column.name": "number", "connection.password": password,
	}), `"changed":false`) // so the form has kept the secret behind the mask
}

func (s story) browse() {
	s.press("Topics")
	s.press("shop.orders")
	s.sees("9007199254740993")
	s.press("0:2")
	s.seesIn("pre", "planted")
	s.showsNoMarkup()
}

func (s story) query() {
	s.press("SQL")
	s.fill("textarea", "SELEKT 1;")
	s.press("Run")
	s.sees("Nothing was run", "SELEKT")
	s.fill("textarea", `CREATE STREAM orders (payload STRUCT<number BIGINT, item STRING>) WITH (KAFKA_TOPIC='shop.orders', VALUE_FORMAT='JSON');
		CREATE STREAM items AS SELECT payload->item FROM orders;
		DEFINE what = 'item';
		SELECT payload->number, payload->${what} FROM orders EMIT CHANGES`)
	s.press("Run")
	s.seesIn(".result td", "^9007199254740993$")
	s.showsNoMarkup()
	s.shop.exec("INSERT INTO orders (item) VALUES ('barley')")
	s.seesIn(".result td", "^barley$")
	s.do(chromedp.KeyEvent(kb.Escape))
	s.seesIn(".result .badge", "Stopped")
	s.press("Map")
	s.press("CSAS_ITEMS_0")
	s.press("Pause")
	s.seesIn("h1", "Paused")
}

func (s story) deadLetters() {
	s.dev.produce("parcels", "1|"+markup)
	s.dev.create("depot", rig.Props{
		"connector.class": jdbcSink, "connection.url": s.shop.url, "topics": "parcels", "auto.create": "true", "errors.tolerance": "all", "key.converter": "StringConverter",
	})
	s.dev.Await("/console/api/records?topic=depot.dlq", "exception.message")
	s.press("Connectors")
	s.seesIn(".actors", "1 dead letter")
	s.press("Dead letters")
	s.sees("depot.dlq")
	s.press("depot")
	s.seesIn(".letters .reason", "JSON")
	s.sees("from parcels at 0:0")
	s.showsNoMarkup()
}

func (s story) narrow() {
	s.do(chromedp.EmulateViewport(360, 700))
	for page, shows := range map[string]string{
		"": ".node", "connectors": ".actors", "connectors/orders": ".config", "edit/orders": ".field", "new": ".card",
		"topics": ".topics", "topics/shop.orders": ".records", "dead-letters/depot": ".letters", "sql": ".streams",
	} {
		s.visit(page)
		s.until("#/"+page+" to fit", "(shows) => document.querySelector(shows) && document.documentElement.scrollWidth <= innerWidth", shows)
	}
	s.do(chromedp.EmulateViewport(1280, 900))
}

// crowd checks what keeps the pages quick: however many connectors there are, they draw only so many.
func (s story) crowd() {
	for i := range 500 {
		name := fmt.Sprintf("crowd-%03d", i)
		s.dev.Expect(201, "POST /connectors", map[string]any{"name": name, "initial_state": "STOPPED", "config": rig.Props{
			"connector.class": jdbcSink, "connection.url": s.shop.url, "topics": name,
		}})
	}
	for page, all := range map[string]string{"": "60 of 503 shown", "connectors": "100 of 502 shown"} {
		s.visit(page)
		s.sees(all)
		s.until("few elements", "() => document.querySelectorAll('*').length < 2000")
		s.do(chromedp.KeyEvent("/"))
		s.fill("[type=search]:focus", "crowd-499")
		s.seesIn("main a", "crowd-499")
	}
}
