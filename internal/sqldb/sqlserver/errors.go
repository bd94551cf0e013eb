package sqlserver

import (
	"errors"
	"regexp"
	"strconv"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	errLockTimeout = 1222
	// firstUserError is the lowest number that THROW can raise, and lastUserError the highest that is taken for one.
	firstUserError, lastUserError = 50_000, 1 << 24
	// resourceSeverity is the lowest severity that blames the server and not the statement.
	resourceSeverity = 17
)

var (
	errLocked = errors.New("a lock was not granted in time")

	firstQuoted = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	// Only these keywords, which no language translates, tell a foreign key from a check: both are error 547.
	foreignKey = regexp.MustCompile(`(?i)^[^"]*(FOREIGN KEY|REFERENCE)|violates foreign key`)
)

// refusalOf reads the first of a statement's errors, since those after it are its consequences.
func refusalOf(err error) *stddb.Refusal {
	e, ok := errors.AsType[mssql.Error](err)
	if !ok {
		return nil
	}
	if len(e.All) > 0 {
		e = e.All[0]
	}
	r := &stddb.Refusal{Code: "error " + strconv.Itoa(int(e.Number)), Text: e.Message, Discreet: true}
	if text, isData := dataFault(e); isData {
		if r.Class, r.Text = plugin.ClassBadRecord, text; e.Number == 547 && foreignKey.MatchString(text) {
			r.Is = sqldb.ErrForeignKey
		}
		return r
	}
	switch e.Number {
	case errLockTimeout:
		r.Class, r.Is = plugin.ClassOutage, errLocked
	case 601, 1205, 3960, 41301, 41302, 41305, 41325, // conflicts with other transactions
		921, 922, 924, 927, 942, 945, 952, 976, 978, 983, 3906, 4060, 4221, 6005, 18401, // a database that starts, stops or fails over
		10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920: // the same in Azure, and its throttling
		r.Class = plugin.ClassOutage
	case 229, 230, 916:
		r.Is = sqldb.ErrDenied
	case 102, 207, 208, 262, 271, 273, 334, 544, 545, 1088, 1934, 4405, 4406, 8102, 8106, 8107, 13536: // these name only objects
	default:
		if r.Discreet = e.Class >= resourceSeverity; r.Discreet {
			r.Class = plugin.ClassOutage
		}
	}
	return r
}

// dataFault words an error that blames a value. The server's own messages for most of them repeat the value.
func dataFault(e mssql.Error) (text string, isData bool) {
	switch n := e.Number; n {
	case 515, 547, 550, 511, 1946, 33504:
		return e.Message, true
	case 2601, 2627:
		return "another row has the same unique key, in " + firstQuoted.FindString(e.Message), true
	case 2628, 8152:
		return "a value is longer than its column", true
	case 220, 232, 242, 244, 248, 517, 8115, 9813:
		return "a value is outside the range of its type", true
	case 235, 241, 245, 293, 295, 6522, 8114, 8169, 13609:
		return "a value cannot be converted to the type that is needed", true
	case 3609, 8134:
		return "a trigger, a check or a computed column failed on the row", true
	default:
		if n >= 9400 && n <= 9465 || n >= 6900 && n <= 6999 {
			return "a value is not XML that its column accepts", true
		}
		return "a trigger or procedure raised it", n >= firstUserError && n <= lastUserError
	}
}
