package oracle

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	goora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/network"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

func input() sqldb.Input      { return sqldb.Input{Schema: data.SchemaOf(data.TypeString)} }
func clock() sqldb.WriteClock { return sqldb.WriteClock{Zone: time.FixedZone("", -8*3600)} }

// The server or the driver would take most of the refused values without an error, and store others.
func TestFits(t *testing.T) {
	const windows1252 = 178
	text, number, digits := data.String, Type{Name: "NUMBER"}, strings.Repeat("1234567891", 4)
	for _, c := range []struct {
		Type
		value         data.Value
		want, refusal string
	}{
		{number, data.Int64(math.MinInt64), "-9223372036854775808", ""},
		{number, text("0.0500"), "5E-2", ""},
		{number, text("-1200"), "-12E2", ""},
		{number, text("0.00"), "0", ""},
		{number, text(digits), digits, ""},
		{number, text(digits + "0"), "", "rounded"},
		{number, text("9.9e125"), "99E124", ""},
		{number, text("1e126"), "", "range"},
		{number, text("1e-130"), "1E-130", ""},
		{number, text("9e-131"), "", "range"},
		{number, text("NaN"), "", "NaN"},
		{Type{Name: "NUMBER", Scale: data.Some(0)}, text("1.5"), "", "rounded"},
		{Type{Name: "NUMBER", Precision: 3, Scale: data.Some(-2)}, text("99900"), "999E2", ""},
		{Type{Name: "NUMBER", Precision: 3, Scale: data.Some(-2)}, text("150"), "", "rounded"},
		{Type{Name: "FLOAT", Precision: 5}, text("123"), "", "rounded"},
		{Type{Name: "BINARY_FLOAT"}, data.Float32(0.1), "1E-01", ""},
		{Type{Name: "BINARY_DOUBLE"}, data.Float64(math.Inf(1)), "Inf", ""},
		{Type{Name: "BINARY_DOUBLE"}, data.Float64(math.NaN()), "NaN", ""},
		{Type{Name: "BOOLEAN"}, data.Int8(1), "true", ""},
		{Type{Name: "CHAR", Length: 3}, text("ééé"), "ééé", ""},
		{Type{Name: "VARCHAR2", Length: 3}, text("ж"), "", "character set 178"},
		{Type{Name: "VARCHAR2", Length: 3}, text("abc "), "", "longer"},
		{Type{Name: "NVARCHAR2", Length: 2, InChars: true}, text("жж"), "жж", ""},
		{Type{Name: "NVARCHAR2", Length: 2, InChars: true}, text("😀a"), "", "longer"},
		{Type{Name: "RAW", Length: 1}, data.Bytes([]byte("ab")), "", "longer"},
		{Type{Name: "DATE"}, text("2026-01-01T12:00:01Z"), "2026-01-01 04:00:01", ""},
		{Type{Name: "DATE"}, text("2026-01-01 12:00:00.5"), "", "rounded"},
		{Type{Name: "DATE"}, text("1582-10-10"), "", "calendar"},
		{Type{Name: "TIMESTAMP(3)", Scale: data.Some(3)}, text("23:59:59.5"), "1970-01-01 23:59:59.500", ""},
		{Type{Name: "TIMESTAMP(1) WITH LOCAL TIME ZONE", Scale: data.Some(1)}, text("2026-01-01 12:00:00"), "2026-01-01 20:00:00.0 +00:00", ""},
	} {
		col := ColumnOf("c", c.Type)
		v, err := carrierFor(input(), col, Charsets{Database: windows1252, National: al16UTF16}, clock()).fit(c.value)
		if (err != nil) != (c.refusal != "") || err == nil && v.Text() != c.want || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s into %s: got %s, %v; want %q, %q", c.value, col.TypeName, v, err, c.want, c.refusal)
		}
	}
}

func TestLongValuesGoAlone(t *testing.T) {
	table := &sqldb.Table{Columns: []sqldb.Column{ColumnOf("k", Type{Name: "VARCHAR2", Length: 9}), ColumnOf("v", Type{Name: "CLOB"})}}
	s := Compile(table, sqldb.Shape{Op: sqldb.OpUpsert, Fields: []sqldb.Input{input(), input()}, Columns: []int{0, 1}, Keys: 1}, Unicode(), clock())
	short, long := []data.Value{data.String("k"), {}}, []data.Value{data.String("k"), data.String(strings.Repeat("x", maxInline+1))}
	var got []string
	for rows := append([][]data.Value{short, short, long, long}, slices.Repeat([][]data.Value{short}, maxArrayRows+1)...); len(rows) > 0; {
		n := s.NextRun(rows)
		_, lob := s.Arguments(s.Steps[0], rows[:n])[1].([]goora.Clob)
		got, rows = append(got, fmt.Sprint(n, lob)), rows[n:]
	}
	if want := []string{"2 false", "1 true", "1 true", "1000 false", "1 false"}; !slices.Equal(got, want) {
		t.Errorf("got the runs %q, want %q", got, want)
	}
	if _, err := s.Fits[0](data.String("")); err == nil {
		t.Error("an empty key, which matches nothing, fits")
	}
}

func TestNumericMapping(t *testing.T) {
	for _, c := range []struct {
		precision, scale int
		want             data.Kind
		wantScale        int32
	}{
		{9, 0, data.KindInt32, 0}, {19, 0, data.KindDecimal, 0}, {10, 2, data.KindFloat64, 0},
		{3, 254, data.KindInt32, 0}, {38, unscaled, data.KindDecimal, sqldb.UndeclaredScale},
	} {
		col := resultColumn(sqldb.Column{Name: "n", TypeName: "NUMBER", Precision: c.precision, Scale: c.scale})
		_, fields, err := sqldb.Mapping{Numeric: sqldb.NumericBestFit}.Compile(sqldb.Relation{}, []sqldb.Column{col})
		if err != nil || fields[0].Schema.Kind() != c.want || fields[0].Schema.Scale() != c.wantScale {
			t.Errorf("%s: got %v, %v", col.TypeName, fields, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		code       int
		message    string
		class      plugin.Class
		foreignKey bool
		shows      string
	}{
		{1, "ORA-00001: unique constraint (S.ONE_MAIL) violated\nORA-03301: row with column values (MAIL:'s3cr3t') already exists", plugin.ClassBadRecord, false, "ONE_MAIL"},
		{1722, "ORA-01722: unable to convert string value containing 's3cr3t' to a number", plugin.ClassBadRecord, false, "converted"},
		{20001, "ORA-20001: no s3cr3t here", plugin.ClassBadRecord, false, "trigger"},
		{2291, "ORA-02291: integrity constraint (S.TO_PARENT) violated - parent key not found", plugin.ClassBadRecord, true, "TO_PARENT"},
		{2091, "ORA-02091: transaction rolled back\nORA-02292: integrity constraint (S.TO_PARENT) violated", plugin.ClassBadRecord, true, "TO_PARENT"},
		{60, "ORA-00060: deadlock detected", plugin.ClassOutage, false, "deadlock"},
		{942, "ORA-00942: table or view does not exist", plugin.ClassFatal, false, "does not exist"},
	} {
		r := refusalOf(&network.OracleError{ErrCode: c.code, ErrMsg: c.message})
		if r.Class != c.class || errors.Is(r, sqldb.ErrForeignKey) != c.foreignKey || !r.Discreet || !strings.Contains(r.Text, c.shows) || strings.Contains(r.Text, "s3cr3t") {
			t.Errorf("ORA-%d: got %+v", c.code, *r)
		}
	}
}
