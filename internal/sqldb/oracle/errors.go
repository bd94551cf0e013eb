package oracle

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sijms/go-ora/v2/network"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
	"github.com/millrace-cdc/millrace/plugin"
)

// refusalOf keeps a message's first line. Those after it are a stack of calls or, since 23ai, the row's values.
func refusalOf(err error) *stddb.Refusal {
	e, ok := errors.AsType[*network.OracleError](err)
	if !ok {
		return nil
	}
	code, message := e.ErrCode, e.Error()
	if _, cause, found := strings.Cut(message, "\nORA-"); found && code == 2091 { // a deferred constraint has undone the commit
		if _, err := fmt.Sscanf(cause, "%5d", &code); err == nil {
			message = "ORA-" + cause
		}
	}
	r := &stddb.Refusal{Code: fmt.Sprintf("ORA-%05d", code), Discreet: true}
	r.Text, _, _ = strings.Cut(strings.TrimPrefix(message, r.Code+": "), "\n")
	r.Text, _, _ = strings.Cut(r.Text, " error occur at position") // the driver's addition
	if text, isData := dataFault(code, r.Text); isData {
		if r.Class, r.Text = plugin.ClassBadRecord, text; code == 2291 || code == 2292 {
			r.Is = sqldb.ErrForeignKey
		}
		return r
	}
	switch code {
	case 51, 54, 60, 1555, 2049, 4020, 4021, 4061, 4068, 8177, 8103, 1410, 1466, 30006, // conflicts with other sessions
		18, 20, 257, 1536, 1652, 1653, 1654, 1683, 1688, 1691, 4030, 4031, 30036, // a lack of room
		28, 31, 1012, 1013, 1033, 1034, 1089, 1090, 1092, 1109, 2396, 3113, 3114, 3135, 16000, 25408, 27101, // a database that starts, stops or fails over
		12170, 12500, 12505, 12514, 12516, 12518, 12519, 12520, 12521, 12526, 12527, 12528, 12537, 12541, 12564, 12757: // a listener without that database
		r.Class = plugin.ClassOutage
	case 1031, 41900:
		r.Is = sqldb.ErrDenied
	default: // errors of syntax and names are numbered from 900
		r.Discreet = code >= 900 && code < 1000 || code == 1732 || code == 1733 || code == 1779 || code == 1950 || code == 32795 || code == 32796 || code == 54013
	}
	return r
}

// dataFault words an error that blames a value, unless the server's message names only objects.
func dataFault(code int, message string) (text string, isData bool) {
	switch code {
	case 1, 1400, 1402, 1407, 2290, 2291, 2292, 12899, 14400, 14402:
		return message, true
	case 1401, 1461, 1489, 22835:
		return "a value is longer than its column", true
	case 1426, 1438, 1476:
		return "a value is outside the range of its type", true
	case 1465, 1722, 6502, 31011, 40441, 61724:
		return "a value cannot be converted to the type that is needed", true
	default:
		if code >= 1830 && code <= 1899 {
			return "a value is not a date, time or interval that Oracle has", true
		}
		return "a trigger or procedure raised it", code >= 20_000 && code <= 20_999
	}
}
