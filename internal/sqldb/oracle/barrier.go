package oracle

import (
	"context"

	goora "github.com/sijms/go-ora/v2"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb"
)

// pendingBlock waits a second at most for the transactions that began before an SCN and have a lock on
// a table. Without an SCN it takes the present one. It returns that SCN, or nothing once they have ended.
const pendingBlock = `
DECLARE
  before_scn NUMBER := TO_NUMBER(:1);
BEGIN
  IF DBMS_UTILITY.WAIT_ON_PENDING_DML(:2, 1, before_scn) THEN
    before_scn := NULL;
  ELSE
    before_scn := NVL(before_scn, 0);
  END IF;
  :3 := TO_CHAR(before_scn);
END;`

const transactionsQuery = `SELECT inst_id || ':' || RAWTOHEX(xid), 'transaction ' || RAWTOHEX(xid) FROM gv$transaction`

// Writers implements sqldb.Reader.
func (c *conn) Writers(ctx context.Context, r sqldb.Relation, _ sqldb.Keys) (sqldb.Writers, error) {
	role, err := c.db.Row(ctx, `SELECT SYS_CONTEXT('USERENV', 'DATABASE_ROLE') FROM dual`)
	if stddb.OnlyOutage(err) != nil {
		return nil, err
	}
	if role.Text(0) == "PHYSICAL STANDBY" || role.Text(0) == "LOGICAL STANDBY" {
		return stddb.Writers{Blind: "a standby does not show its primary's writers: read the primary"}, nil
	}
	if r.Query == "" {
		layout, err := c.describeColumns(ctx, r.Table)
		if err != nil {
			return nil, err
		}
		if !layout.View {
			// A trial shows whether the user may call the package.
			switch _, err := c.pendingDML(layout.ID)(ctx); {
			case err == nil:
				return stddb.Writers{
					Promise: "no row is missed whose id or stamp was drawn by the statement that wrote it, on one instance or from an ORDER sequence; reads wait for the table's earlier writers",
					Note:    func(context.Context, *sqldb.Range) (sqldb.Barrier, error) { return c.pendingDML(layout.ID), nil },
				}, nil
			case stddb.OnlyOutage(err) != nil:
				return nil, err
			}
		}
	}
	w := stddb.Writers{Promise: "no row is missed whose id or stamp its own transaction drew after its first write, on one instance or from an ORDER sequence; reads wait for the database's earlier writers"}
	if w.Note, err = c.db.Listing(ctx, transactionsQuery); w.Note == nil {
		w.Promise, w.Blind = "", "its writers cannot be seen: grant SELECT on SYS.GV_$TRANSACTION, or read a table with EXECUTE on DBMS_UTILITY"
	}
	return w, err
}

// pendingDML notes the writers at its first call. That is after the ceiling, which is all that a barrier needs.
func (c *conn) pendingDML(id sqldb.TableID) sqldb.Barrier {
	scn := ""
	return func(ctx context.Context) (string, error) {
		var pending string
		_, err := c.db.Exec(ctx, pendingBlock, scn, id.Quoted(), goora.Out{Dest: &pending, Size: 64})
		if scn = pending; err != nil || pending == "" {
			return "", err
		}
		return "a transaction that began to write before SCN " + scn, nil
	}
}
