package postgres

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace-cdc/millrace/plugin"
)

// classify classes an error of a statement by its SQLSTATE, or by the loss of the connection.
func (c *conn) classify(err error) error { return classify(c.address, c.pg.IsClosed(), err) }

// Classify classes an error of a session with the server, given whether the connection is lost.
func (s *Server) Classify(lost bool, err error) error { return classify(s.address, lost, err) }

func classify(address string, lost bool, err error) error {
	if err == nil {
		return nil
	}
	server, fromServer := errors.AsType[*pgconn.PgError](err)
	switch {
	case lost:
		return plugin.Outage(fmt.Errorf("lost the connection to PostgreSQL at %s: %w", address, rootCause(err)))
	case !fromServer:
		return plugin.Fatal(err)
	case isTransient(server.Code):
		return plugin.Outage(err)
	case blamesData(server.Code):
		return plugin.BadRecord(err)
	default:
		return plugin.Fatal(err)
	}
}

func isTransient(state string) bool {
	switch state {
	case "08P01": // protocol violation
		return false
	case "25006", "25P03", "55P03", "55006": // read-only after a failover, idle for too long, lock timeout, object in use
		return true
	}
	return inClass(state, "08", "40", "53", "57", "58") // connection, rollback, resources, operator, system
}

func blamesData(state string) bool {
	// 54000 is a value too large for an index, and P0001 a trigger's RAISE.
	return state == "54000" || state == "P0001" || inClass(state, "21", "22", "23", "44") // cardinality, data, constraint, check option
}

func inClass(state string, classes ...string) bool {
	for _, class := range classes {
		if len(state) == 5 && state[:2] == class {
			return true
		}
	}
	return false
}

// connectError makes one line of pgx's report on every address and TLS mode that it tried.
func (s *Server) connectError(err error) error {
	address := s.address
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		if isTransient(server.Code) || server.Code == "55000" { // a database that is closed for now
			return plugin.Outage(fmt.Errorf("PostgreSQL at %s takes no connections now: %w", address, server))
		}
		return plugin.Fatal(fmt.Errorf("PostgreSQL at %s refused the login; check %s: %w", address, s.login, server))
	}
	_, failedFull := errors.AsType[*tls.CertificateVerificationError](err)
	_, failedCA := errors.AsType[x509.UnknownAuthorityError](err)
	if failedFull || failedCA {
		return plugin.Fatal(fmt.Errorf("the certificate of PostgreSQL at %s is not trusted; set sslrootcert to its CA's file and connect by a name that it holds: %w", address, rootCause(err)))
	}
	return plugin.Outage(fmt.Errorf("cannot reach PostgreSQL at %s: %w", address, rootCause(err)))
}

// rootCause follows the last attempt to its innermost error.
func rootCause(err error) error {
	for {
		inner := errors.Unwrap(err)
		if joined, ok := err.(interface{ Unwrap() []error }); ok && len(joined.Unwrap()) > 0 {
			inner = joined.Unwrap()[len(joined.Unwrap())-1]
		}
		if inner == nil {
			return err
		}
		err = inner
	}
}
