package plan

import (
	"errors"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/internal/ksql/reason"
	"github.com/millrace-cdc/millrace/internal/ksql/sqltype"
	"github.com/millrace-cdc/millrace/internal/ksql/sqlvalue"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// timeReader gives the time, in milliseconds, that a value of a timestamp column stands for.
type timeReader func(data.Value) (int64, error)

func (t Timestamp) String() string { return strings.TrimSpace(t.Column + " " + t.Format) }

// compile finds the timestamp column among columns. The reader is nil if there is to be none.
func (t Timestamp) compile(columns []Column) (index int, read timeReader, err error) {
	if t.Column == "" {
		return 0, nil, nil
	}
	name := syntax.Quote(t.Column)
	if index = indexOf(columns, t.Column); index < 0 {
		return 0, nil, reason.Errorf(reason.TimestampColumn, "TIMESTAMP names %s, which is not a column of the stream%s", name, suggest(t.Column, names(columns)))
	}
	var pattern *sqlvalue.TimestampFormat
	switch kind := columns[index].Type.Kind; {
	case kind == sqltype.String && t.Format == "":
		return 0, nil, reason.Errorf(reason.TimestampColumn, "the timestamp column %s is a STRING: give its pattern with TIMESTAMP_FORMAT='...'", name)
	case kind == sqltype.String:
		if pattern, err = sqlvalue.CompileTimestampFormat(t.Format); err != nil {
			return 0, nil, err
		}
	case t.Format != "":
		return 0, nil, reason.Errorf(reason.TimestampColumn, "TIMESTAMP_FORMAT is for a STRING column, and %s is of type %s: remove it", name, kind)
	case kind != sqltype.BigInt && kind != sqltype.Timestamp:
		return 0, nil, reason.Errorf(reason.TimestampColumn, "the timestamp column %s must be a BIGINT, a TIMESTAMP or a STRING, not %s", name, kind)
	}
	return index, func(v data.Value) (n int64, err error) {
		if v.IsNull() {
			return 0, errors.New("it is NULL")
		}
		if n = v.Int(); pattern != nil {
			n, err = pattern.Parse(v.Text(), time.Local)
		}
		if err == nil && n < 0 {
			err = errors.New("it is before 1970, which Kafka cannot store")
		}
		return n, err
	}, nil
}
