package sqlserver

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

// The server would take most of the refused values without an error, and store others.
func TestFits(t *testing.T) {
	text := data.String
	for _, c := range []struct {
		Type
		codePage int
		value    data.Value
		// want is the driver's argument, or words of the refusal.
		want string
	}{
		{Type{Name: "tinyint"}, 0, data.Int64(255), "255"},
		{Type{Name: "tinyint"}, 0, data.Int8(-1), "range"},
		{Type{Name: "bit"}, 0, data.Int8(2), "range"},
		{Type{Name: "float"}, 0, data.Float64(math.NaN()), "NaN"},
		{Type{Name: "real"}, 0, data.Float64(0.123456789), "rounded"},
		{Type{Name: "decimal", Precision: 5, Scale: 2}, 0, text("-1.5"), "-1.50"},
		{Type{Name: "decimal", Precision: 5, Scale: 2}, 0, text("1.005"), "rounded"},
		{Type{Name: "decimal", Precision: 5, Scale: 2}, 0, text("Infinity"), "NaN"},
		{Type{Name: "money"}, 0, text("-922337203685477.5808"), "-922337203685477.5808"},
		{Type{Name: "money"}, 0, text("922337203685477.5808"), "range"},
		{Type{Name: "smallmoney"}, 0, text("214748.3648"), "range"},
		{Type{Name: "varchar", Bytes: 3}, 1252, text("é€x"), "é€x"},
		{Type{Name: "varchar", Bytes: 3}, 1252, text("abc "), "longer"},
		{Type{Name: "varchar", Bytes: 3}, 1252, text("ж"), "nvarchar"},
		{Type{Name: "varchar", Bytes: 3}, 932, text("日本"), "longer"},
		{Type{Name: "varchar", Bytes: 3}, 950, text("嘅"), "nvarchar"},
		{Type{Name: "varchar", Bytes: 3}, 65001, text("éé"), "longer"},
		{Type{Name: "nvarchar", Bytes: 4}, 1252, text("😀"), "😀"},
		{Type{Name: "nvarchar", Bytes: 4}, 1252, text("😀a"), "longer"},
		{Type{Name: "nvarchar", Bytes: -1}, 1252, text("\xff"), "UTF-8"},
		{Type{Name: "varbinary", Bytes: 1}, 0, data.Bytes([]byte{1, 2}), "longer"},
		{Type{Name: "uniqueidentifier"}, 0, text("123e4567-e89b-12d3-a456-42661417400a"), "123E4567-E89B-12D3-A456-42661417400A"},
		{Type{Name: "uniqueidentifier"}, 0, text("123e4567-e89b-12d3-a456-42661417400ab"), "not a UUID"},
		{Type{Name: "datetime"}, 0, text("1753-01-01 00:00:00.997"), "1753-01-01 00:00:00.997 "},
		{Type{Name: "datetime"}, 0, text("2026-01-01 00:00:00.001"), "rounded"},
		{Type{Name: "datetime"}, 0, text("1752-12-31"), "range"},
		{Type{Name: "smalldatetime"}, 0, text("2026-01-01 00:00:01"), "rounded"},
		{Type{Name: "smalldatetime"}, 0, text("2079-06-07"), "range"},
		{Type{Name: "datetime2", Scale: 7}, 0, text("0001-01-01 00:00:00.0000001"), "0001-01-01 00:00:00.0000001 "},
		{Type{Name: "datetime2", Scale: 7}, 0, text("2026-01-01 00:00:00.00000001"), "rounded"},
		{Type{Name: "datetime2"}, 0, text("2026-01-01T12:00:00Z"), "2026-01-01 04:00:00 "},
		{Type{Name: "datetimeoffset"}, 0, text("2026-01-01T12:00:00+02:00"), "2026-01-01 10:00:00 +0000"},
		{Type{Name: "date"}, 0, text("2026-01-01 00:00:01"), "time of day"},
		{Type{Name: "time"}, 0, text("2026-01-01"), "time column"},
	} {
		col := ColumnOf("c", c.Type)
		carrier := carrierFor(sqldb.Input{Schema: data.SchemaOf(data.TypeString)}, col, Collation{CodePage: c.codePage}, sqldb.WriteClock{Zone: time.FixedZone("", -8*3600)})
		v, err := carrier.Fit(c.value)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(carrier.Argument(v))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s into %s: got %s, want %s", c.value, col.TypeName, got, c.want)
		}
	}
}

func TestBoundsHaveTheTypeOfTheirColumns(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 126_456_700, time.UTC)
	for name, want := range map[string]string{
		"datetime":       "CAST('2026-01-02T03:04:05.123' AS datetime)",
		"datetime2":      "CAST('2026-01-02T03:04:05.1264567' AS datetime2(7))",
		"datetimeoffset": "CAST('2026-01-02T03:04:05.1264567+00:00' AS datetimeoffset(7))",
	} {
		if got := syntax(sqldb.Keys{Stamps: []sqldb.Column{ColumnOf("at", Type{Name: name})}}, "").StampLiteral(at); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const ended = "The statement has been terminated."
	for _, c := range []struct {
		number     int32
		message    string
		class      plugin.Class
		foreignKey bool
		shows      string
	}{
		{2627, "Violation of UNIQUE KEY constraint 'one_mail'. Cannot insert duplicate key in object 'dbo.t'. The duplicate key value is (s3cr3t).", plugin.ClassBadRecord, false, "one_mail"},
		{2628, "String or binary data would be truncated in table 'a.dbo.t', column 'c'. Truncated value: 's3cr3t'.", plugin.ClassBadRecord, false, "longer"},
		{245, "Conversion failed when converting the varchar value 's3cr3t' to data type int.", plugin.ClassBadRecord, false, "converted"},
		{50001, "No s3cr3t here.", plugin.ClassBadRecord, false, "trigger"},
		{547, `The INSERT statement conflicted with the FOREIGN KEY constraint "to_parent".`, plugin.ClassBadRecord, true, "to_parent"},
		{547, `Die DELETE-Anweisung steht in Konflikt mit der REFERENCE-Einschränkung "to_parent".`, plugin.ClassBadRecord, true, "to_parent"},
		{547, `The INSERT statement conflicted with the CHECK constraint "has_reference".`, plugin.ClassBadRecord, false, "has_reference"},
		{1205, "Transaction was deadlocked.", plugin.ClassOutage, false, "deadlocked"},
		{208, "Invalid object name 't'.", plugin.ClassFatal, false, "'t'"},
	} {
		r := refusalOf(mssql.Error{Number: 3621, Message: ended, All: []mssql.Error{{Number: c.number, Class: 16, Message: c.message}, {Number: 3621, Message: ended}}})
		if r.Class != c.class || errors.Is(r, sqldb.ErrForeignKey) != c.foreignKey || !r.Discreet || !strings.Contains(r.Text, c.shows) || strings.Contains(r.Text, "s3cr3t") {
			t.Errorf("error %d: got %+v", c.number, *r)
		}
	}
	if refusalOf(mssql.Error{Number: 12345, Class: 16}).Discreet {
		t.Error("an unknown message passes for one without contents")
	}
}
