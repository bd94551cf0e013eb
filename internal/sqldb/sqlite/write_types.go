package sqlite

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// discreet classes an error. SQLite's own messages name constraints and no values, but a trigger's may hold anything.
func (l *loader) discreet(err error) error {
	var code int
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		code = failure.Code()
	}
	switch {
	case errors.Is(err, sqldb.ErrUnmatched):
		return plugin.BadRecord(err)
	// A RESTRICT foreign key has a trigger's code, and only its fixed words tell it from one.
	case code == sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY, code == sqlite3.SQLITE_CONSTRAINT_TRIGGER && strings.Contains(err.Error(), "FOREIGN KEY constraint failed"):
		return plugin.BadRecord(sqldb.ErrForeignKey)
	case code == sqlite3.SQLITE_CONSTRAINT_TRIGGER:
		return plugin.BadRecord(errors.New("a trigger refused the row"))
	default:
		return l.classify(err)
	}
}

// fitFor gives the value as SQLite will keep it, so that the column's affinity changes nothing.
func (l *loader) fitFor(f sqldb.Input, column sqldb.Column) sqldb.Fit {
	switch {
	case f.IsTemporal() && (column.Kind == sqldb.KindText || l.textTimes):
		return l.fitTimeText(f)
	case f.IsTemporal():
		return l.fitTicks(f)
	case column.Kind == sqldb.KindText:
		return sqldb.FitText(f, l.clock)
	case column.Kind == sqldb.KindBool:
		return sqldb.FitBool
	case column.Kind.IsInt():
		return sqldb.FitInt(math.MinInt64, math.MaxInt64)
	case column.Kind == sqldb.KindFloat64:
		return sqldb.FitFloat(64).Then(refuseNaN)
	default:
		return fitLoose(column)
	}
}

func refuseNaN(v data.Value) (data.Value, error) {
	if math.IsNaN(v.Float()) {
		return v, errors.New("SQLite would store NaN as NULL; make the column TEXT")
	}
	return v, nil
}

// fitLoose is for columns that take values of any kind, as Java's NUMERIC columns for dates rely on.
func fitLoose(column sqldb.Column) sqldb.Fit {
	declared := strings.ToUpper(column.TypeName)
	readsNumbers := declared != "" && !strings.Contains(declared, "BLOB")
	numeric := column.Kind == sqldb.KindNumeric || column.Kind == sqldb.KindDecimal
	fitInt, fitFloat := sqldb.FitInt(math.MinInt64, math.MaxInt64), sqldb.FitFloat(64).Then(refuseNaN)
	fitNumber := func(v data.Value) (data.Value, error) {
		if n, err := fitInt(v); err == nil {
			return n, nil
		}
		f, err := fitFloat(v)
		if err != nil {
			return v, errors.New("SQLite keeps a number as a 64-bit integer or float, and neither is this one; make the column TEXT")
		}
		return f, nil
	}
	return func(v data.Value) (data.Value, error) {
		switch kind := v.Kind(); {
		case kind == data.KindDecimal || kind == data.KindNumber:
			return fitNumber(v)
		case kind.IsFloat():
			return refuseNaN(v)
		case kind >= data.KindArray:
			return v, sqldb.Mismatch(v)
		case kind != data.KindString || !readsNumbers:
			return v, nil
		}
		number, err := data.ParseDecimal(strings.TrimSpace(v.Text()))
		if err != nil {
			return v, nil
		}
		kept, err := fitNumber(number.Value())
		if err == nil && !numeric && literalOf(kept) != v.Text() {
			err = errors.New("SQLite would turn the text into a number that is spelled otherwise; make the column TEXT")
		}
		return kept, err
	}
}

// fitTicks gives what Java's driver stores by default: milliseconds or seconds since the epoch.
func (l *loader) fitTicks(f sqldb.Input) sqldb.Fit {
	return func(v data.Value) (data.Value, error) {
		m, err := l.clock.MomentOf(f, v)
		if err == nil && int64(m.Instant.Nanosecond())%(l.millisPerTick*int64(time.Millisecond)) != 0 {
			err = errors.New("the time is finer than date_precision and would be rounded; make the column TEXT")
		}
		return data.Int64(m.Instant.UnixMilli() / l.millisPerTick), err
	}
}

// fitTimeText gives dates and times alone, unless date_class=TEXT: then Java's driver expects a whole timestamp.
func (l *loader) fitTimeText(f sqldb.Input) sqldb.Fit {
	if !l.textTimes {
		return sqldb.FitText(f, l.clock)
	}
	return func(v data.Value) (data.Value, error) {
		m, err := l.clock.MomentOf(f, v)
		return data.StringOf(m.AppendText(nil, data.LogicalTimestamp)), err
	}
}

// Create implements sqldb.Loader.
func (l *loader) Create(ctx context.Context, id sqldb.TableID, fields []sqldb.Input, key []string) error {
	sql, err := sqldb.ColumnType(l.columnFor).CreateTable(id, fields, key)
	if err != nil {
		return err
	}
	_, err = l.db.ExecContext(ctx, sql)
	return l.classify(err)
}

// Add implements sqldb.Destination.
func (d *destination) Add(ctx context.Context, f sqldb.Input) error {
	sql, err := sqldb.ColumnType(d.columnFor).AddColumn(d.layout.ID, f)
	if err != nil {
		return err
	}
	_, err = d.db.ExecContext(ctx, sql)
	return d.classify(err)
}

func (l *loader) columnFor(f sqldb.Input) (typeName, byDefault string, err error) {
	if typeName = typeFor(f); f.Schema.Default().IsNull() {
		return typeName, "", nil
	}
	column := sqldb.Column{TypeName: typeName}
	column.Kind, _, _ = kindOf(typeName)
	v, err := l.fitFor(f, column)(f.Schema.Default())
	if err != nil {
		return "", "", plugin.BadRecord(fmt.Errorf("the default of field %q: %w", f.Name, err))
	}
	return typeName, literalOf(v), nil
}

// typeFor names the logical types, so that a reader of the table can tell a date from a number.
func typeFor(f sqldb.Input) string {
	switch logical, t := f.Logical(), f.Schema.Type(); {
	case logical >= data.LogicalTime && f.SecondDigits() > 3: // finer than the milliseconds of a TIMESTAMP
		return "TEXT"
	case logical == data.LogicalDecimal:
		text, _ := f.Schema.Parameter("connect.decimal.precision")
		precision, err := strconv.Atoi(text)
		if err != nil || precision < 1 {
			precision = 38
		}
		if scale := int(f.Schema.Scale()); scale >= 0 && scale <= precision {
			return fmt.Sprintf("NUMERIC(%d,%d)", precision, scale)
		}
		return "NUMERIC"
	case logical == data.LogicalDate:
		return "DATE"
	case logical == data.LogicalTime:
		return "TIME"
	case logical == data.LogicalTimestamp:
		return "TIMESTAMP"
	case t <= data.TypeInt64:
		return "INTEGER"
	case t <= data.TypeFloat64:
		return "REAL"
	default:
		return map[data.Type]string{data.TypeBoolean: "BOOLEAN", data.TypeString: "TEXT", data.TypeBytes: "BLOB"}[t]
	}
}

// literalOf writes a fitted value as SQL.
func literalOf(v data.Value) string {
	switch argument := argumentOf(v).(type) {
	case string:
		if strings.ContainsRune(argument, 0) {
			return fmt.Sprintf("(CAST(x'%x' AS TEXT))", argument)
		}
		return "'" + strings.ReplaceAll(argument, "'", "''") + "'"
	case []byte:
		return fmt.Sprintf("x'%x'", argument)
	default:
		return strings.Replace(fmt.Sprint(argument), "Inf", "9e999", 1)
	}
}
