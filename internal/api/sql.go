package api

import (
	"net/http"

	"github.com/millrace-cdc/millrace/internal/api/metrics"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// SQLListenersKey is the option that ksqlDB calls listeners, a name that Connect's API has taken.
	SQLListenersKey = "millrace.sql.listeners"
	sqlServiceKey   = "ksql.service.id"
)

// SQL is the SQL server, which has listeners of its own under the same checks as Connect's API.
type SQL struct {
	Handler http.Handler
	// Refuse answers a request that one of those checks has turned away.
	Refuse  func(w http.ResponseWriter, status int, why error)
	Queries func() []metrics.Query
}

func (s SQL) refuse(w http.ResponseWriter, e statusError) { s.Refuse(w, e.code, e.error) }

func declareSQLListeners(o *plugin.Options) []listener {
	urls := o.List(SQLListenersKey, "http://127.0.0.1:8088", "Where the SQL server listens, if `"+sqlServiceKey+"` is set. "+
		"It has the certificates, users and origins of `listeners`. Empty runs the queries without an API.")
	if o.Has(sqlServiceKey) {
		return parseListeners(o, SQLListenersKey, sqlRole, urls)
	}
	if o.Has(SQLListenersKey) {
		o.Notice(SQLListenersKey, "has no effect unless %s is set", sqlServiceKey)
	}
	return nil
}

// LetSQLPortYield has the SQL server take any free port if its own is in use.
func (s *Settings) LetSQLPortYield() {
	for i := range s.listeners {
		s.listeners[i].yields = s.listeners[i].role == sqlRole
	}
}

// offerHTTP2 adds HTTP/2, with and without TLS, which ksqlDB's streaming clients need.
func (l *listener) offerHTTP2() *http.Protocols {
	if l.tls != nil {
		l.tls = l.tls.Clone()
		l.tls.NextProtos = []string{"h2", "http/1.1"}
	}
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &protocols
}

// SetSQL gives the SQL listeners what they serve. It comes before [Server.Serve].
func (s *Server) SetSQL(sql SQL) { s.sql = sql }

// SQLURL returns where a client on this machine finds the SQL server, or "" if it has no listener.
func (s *Server) SQLURL() string { return s.urlOf(sqlRole) }
