package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// scriptSize is the size at which a script is sent. LOAD DATA LOCAL would
// be no choice: it turns every error into a warning, and goes on.
const scriptSize = 64 << 10

// script is statements that go to the server in one round trip.
type script struct {
	text []byte
	// sets holds the index of each statement's set.
	sets []int
}

// emptied keeps the script's memory, unless a large row has stretched it.
func (s script) emptied() script {
	if cap(s.text) > 16*scriptSize {
		return script{}
	}
	return script{s.text[:0], s.sets[:0]}
}

// Apply implements sqldb.Loader.
func (l *loader) Apply(ctx context.Context, sets []sqldb.Set) error {
	if err := l.syncZone(ctx); err != nil {
		return err
	}
	if err := l.exec(ctx, "START TRANSACTION"); err != nil {
		return err
	}
	err := l.transact(ctx, sets)
	err = cmp.Or(l.await(), err) // an earlier set's error comes first
	l.script, l.sent = l.script.emptied(), l.sent.emptied()
	if err == nil {
		return l.exec(ctx, "COMMIT")
	}
	if failed := l.exec(ctx, "ROLLBACK"); failed != nil && plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage {
		return failed
	}
	return err
}

func (l *loader) transact(ctx context.Context, sets []sqldb.Set) error {
	l.matched = make([]uint64, len(sets))
	for i, set := range sets {
		for rows := set.Rows; len(rows) > 0; {
			n, err := l.addStatement(i, set.Native.(*statement), rows)
			if err == nil && (n == 0 || len(l.script.text) >= scriptSize) {
				err = l.send(ctx, sets)
			}
			if err != nil {
				return err
			}
			rows = rows[n:]
		}
	}
	if err := cmp.Or(l.send(ctx, sets), l.await()); err != nil {
		return err
	}
	// The writes hold the tables' metadata locks, so what is seen now is what they saw.
	var checked []*destination
	for i, set := range sets {
		d := set.Native.(*statement).into
		if set.MustMatch && l.matched[i] < uint64(len(set.Rows)) {
			return plugin.BadRecordAt(i, fmt.Errorf("table %s: %w", d.table.ID, sqldb.ErrUnmatched))
		}
		if slices.Contains(checked, d) {
			continue
		}
		version, err := d.version(ctx)
		if err != nil {
			return err
		}
		if checked = append(checked, d); version != d.layout.Version {
			return sqldb.ErrChanged
		}
	}
	return nil
}

// addStatement adds a statement for the first n rows. If not even one fits, n is 0 and the script must be sent first.
func (l *loader) addStatement(set int, s *statement, rows [][]data.Value) (n int, err error) {
	const overhead = 16 // of the command, and the semicolon
	text, start := l.script.text, len(l.script.text)
	text = append(text, s.head...)
	for ; n < min(len(rows), s.maxRows) && (n == 0 || len(text) < scriptSize); n++ {
		before := len(text)
		if n > 0 {
			text = append(text, ',')
		}
		if text, err = s.row.appendRow(text, rows[n]); err != nil {
			return 0, plugin.BadRecordAt(set, fmt.Errorf("table %s: %w", s.into.table.ID, err))
		}
		if len(text)+len(s.tail)+overhead > l.maxPacket {
			text = text[:before]
			break
		}
	}
	switch {
	case n > 0:
		l.script.text = append(append(text, s.tail...), ';')
		for range s.results {
			l.script.sets = append(l.script.sets, set)
		}
	case start == 0:
		return 0, plugin.BadRecordAt(set, fmt.Errorf("table %s: the row is larger than the server's max_allowed_packet of %d bytes: raise that", s.into.table.ID, l.maxPacket))
	}
	return n, nil
}

// send starts the script once the one before has succeeded, and begins a new one.
func (l *loader) send(ctx context.Context, sets []sqldb.Set) error {
	if err := l.await(); err != nil || len(l.script.sets) == 0 {
		return err
	}
	running, sent := make(chan error, 1), l.script
	l.script, l.sent, l.running = l.sent.emptied(), sent, running
	go func() { running <- l.run(ctx, sent, sets) }()
	return nil
}

func (l *loader) await() (err error) {
	if l.running != nil {
		err, l.running = <-l.running, nil
	}
	return err
}

// run stops at the first statement that fails.
func (l *loader) run(ctx context.Context, s script, sets []sqldb.Set) (failure error) {
	defer func() {
		if recover() != nil { // the task cannot catch a panic of this goroutine
			failure = l.session.Classify(wire.ErrMalformPacket)
		}
	}()
	defer l.session.Watch(ctx)()
	next := 0
	_, err := l.session.ExecuteMultiple(data.StringOf(s.text[:len(s.text)-1]).Text(), func(result *wire.Result, err error) {
		set := s.sets[min(next, len(s.sets)-1)]
		if next++; err != nil {
			failure = l.blame(set, sets[set].Native.(*statement), err)
			return
		}
		l.matched[set] += result.AffectedRows
		result.Close()
	})
	if err != nil {
		return l.session.Classify(err)
	}
	return failure
}

// Errors about data that the client has no name for.
const (
	erCheckViolated        = 3819
	erImpossibleConversion = 3988
	erConstraintFailed     = 4025 // MariaDB
)

// blame classes a statement's error. The server's messages quote values, so only the parts that cannot are kept.
func (l *loader) blame(set int, s *statement, err error) error {
	server, fromServer := errors.AsType[*wire.MyError](err)
	if !fromServer || server.Code != wire.ER_SIGNAL_EXCEPTION && isTransient(server) {
		return l.session.Classify(err)
	}
	bad := func(why error) error {
		return plugin.BadRecordAt(set, fmt.Errorf("table %s: %w", s.into.table.ID, why))
	}
	place := func(before string) string {
		at := strings.LastIndex(server.Message, before)
		if at < 0 {
			return ""
		}
		name, _, _ := strings.Cut(server.Message[at:], " at row ")
		return name
	}
	switch server.Code {
	case wire.ER_NO_REFERENCED_ROW, wire.ER_ROW_IS_REFERENCED, wire.ER_NO_REFERENCED_ROW_2, wire.ER_ROW_IS_REFERENCED_2:
		return bad(fmt.Errorf("%w: %s", sqldb.ErrForeignKey, server.Message))
	case wire.ER_BAD_NULL_ERROR, wire.ER_NO_DEFAULT_FOR_FIELD, wire.ER_NO_DEFAULT_FOR_VIEW_FIELD, wire.ER_DATA_TOO_LONG, wire.ER_WARN_DATA_OUT_OF_RANGE,
		wire.WARN_DATA_TRUNCATED, wire.ER_TOO_BIG_ROWSIZE, wire.ER_VIEW_CHECK_FAILED, wire.ER_CANT_CREATE_GEOMETRY_OBJECT,
		wire.ER_CANT_AGGREGATE_2COLLATIONS, wire.ER_CANT_AGGREGATE_3COLLATIONS, wire.ER_CANT_AGGREGATE_NCOLLATIONS,
		erCheckViolated, erConstraintFailed, erImpossibleConversion:
		return bad(errors.New(server.Message))
	case wire.ER_DUP_ENTRY, wire.ER_DUP_ENTRY_WITH_KEY_NAME:
		return bad(errors.New("another row has the same value" + place(" for key ")))
	case wire.ER_SIGNAL_EXCEPTION:
		return bad(fmt.Errorf("a trigger refused the row, with SQLSTATE %s", server.State))
	case wire.ER_NO_PARTITION_FOR_GIVEN_VALUE:
		return bad(errors.New("no partition takes the row: add one"))
	case wire.ER_PARSE_ERROR:
		return plugin.Fatal(fmt.Errorf("table %s: the server could not read the statement", s.into.table.ID))
	case wire.ER_DATA_OUT_OF_RANGE:
		if s.guarded && strings.Contains(server.Message, "exp(if(") {
			return bad(errors.New("a row with another key has the same value in a unique index"))
		}
	}
	if server.Code == wire.ER_TRUNCATED_WRONG_VALUE_FOR_FIELD || slices.Contains([]string{"01", "02", "21", "22", "23", "44"}, server.State[:min(2, len(server.State))]) {
		return bad(fmt.Errorf("the server refused a value%s, with error %d", place(" for column "), server.Code))
	}
	return plugin.Fatal(fmt.Errorf("table %s: %w", s.into.table.ID, server))
}
