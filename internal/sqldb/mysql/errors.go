package mysql

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"

	wire "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/millrace-cdc/millrace/plugin"
)

// refusal is a reason not to log in that will not pass by itself.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errNotMySQL      refusal = "it does not speak MySQL's classic protocol: check the port, which is usually 3306"
	errNoTLS         refusal = "it offers no TLS, which sslMode demands: turn TLS on in the server, or set sslMode=PREFERRED"
	errClearPassword refusal = "it asks for the password in clear text, which is only sent over TLS: set sslMode=REQUIRED"
	errKeyRetrieval  refusal = "without TLS, the password would be encrypted with a key that anyone in between could have sent: " +
		"set sslMode=REQUIRED, or serverRSAPublicKeyFile, or allowPublicKeyRetrieval=true"
	errOtherKey refusal = "its RSA key is not the one in serverRSAPublicKeyFile: copy the server's public_key.pem again, or set sslMode=REQUIRED"
)

// serverError reads an error packet.
func serverError(packet []byte) error {
	const stateEnd = 9
	if len(packet) < 3 {
		return wire.ErrMalformPacket
	}
	e := &wire.MyError{Code: binary.LittleEndian.Uint16(packet[1:]), Message: string(packet[3:])}
	if len(packet) >= stateEnd && packet[3] == '#' {
		e.State, e.Message = string(packet[4:stateEnd]), string(packet[stateEnd:])
	}
	return e
}

// ErrorCode returns the number of the server's error, or 0 for any other.
func ErrorCode(err error) uint16 {
	if server, ok := errors.AsType[*wire.MyError](err); ok {
		return server.Code
	}
	return 0
}

// Errors that the client has no name for.
const (
	erConnectionKilled   = 1927 // MariaDB
	erStatementTimeout   = 1969 // MariaDB
	erQueryTimeout       = 3024
	erOffline            = 3032
	erReplicationHook    = 3100
	erRolledBackAtCommit = 3101
	erSessionKilled      = 3169
	erLockNowait         = 3572
	erIdleTimeout        = 4031
)

func isTransient(server *wire.MyError) bool {
	switch server.Code {
	case wire.ER_NET_PACKET_TOO_LARGE:
		return false
	case wire.ER_CON_COUNT_ERROR, wire.ER_TOO_MANY_USER_CONNECTIONS, wire.ER_USER_LIMIT_REACHED, wire.ER_HOST_IS_BLOCKED, wire.ER_CANT_CREATE_THREAD,
		wire.ER_MAX_PREPARED_STMT_COUNT_REACHED, wire.ER_OUTOFMEMORY, wire.ER_OUT_OF_RESOURCES, wire.ER_DISK_FULL, wire.ER_RECORD_FILE_FULL,
		wire.ER_LOCK_WAIT_TIMEOUT, wire.ER_LOCK_DEADLOCK, wire.ER_CHECKREAD, wire.ER_TABLE_DEF_CHANGED, wire.ER_NEED_REPREPARE, erLockNowait,
		wire.ER_OPTION_PREVENTS_STATEMENT, wire.ER_READ_ONLY_MODE, // read-only after a failover
		wire.ER_QUERY_INTERRUPTED, wire.ER_ERROR_DURING_COMMIT, erConnectionKilled, erSessionKilled, erStatementTimeout, erQueryTimeout,
		erOffline, erReplicationHook, erRolledBackAtCommit, erIdleTimeout:
		return true
	}
	return strings.HasPrefix(server.State, "08") || strings.HasPrefix(server.State, "40") // connection, rollback
}

// Classify classes the error of a call of the session: an outage if the server may get over it or the connection is lost, and otherwise fatal.
func (s *Session) Classify(err error) error {
	switch server, fromServer := errors.AsType[*wire.MyError](err); {
	case err == nil:
		return nil
	case !fromServer:
		return plugin.Outage(fmt.Errorf("lost the connection to %s: %w", s, err))
	case isTransient(server):
		return plugin.Outage(fmt.Errorf("%s cannot go on now: %w", s, server))
	default:
		return plugin.Fatal(server)
	}
}

func (s Server) loginError(err error) error {
	server, fromServer := errors.AsType[*wire.MyError](err)
	refused, byUs := errors.AsType[refusal](err)
	untrusted, failedCheck := errors.AsType[*tls.CertificateVerificationError](err)
	_, ofNetwork := errors.AsType[net.Error](err)
	switch {
	case fromServer && isTransient(server):
		return plugin.Outage(fmt.Errorf("MySQL at %s takes no connections now: %w", s.Address, server))
	case fromServer:
		return plugin.Fatal(fmt.Errorf("MySQL at %s refused the login; check the user, the password and the database's name: %w", s.Address, server))
	case byUs:
		return plugin.Fatal(fmt.Errorf("cannot log in to MySQL at %s: %w", s.Address, refused))
	case failedCheck:
		return plugin.Fatal(fmt.Errorf("the certificate of MySQL at %s is not trusted; set trustCertificateKeyStoreUrl to its CA's file, "+
			"and connect by a name that it holds or set sslMode=VERIFY_CA: %w", s.Address, untrusted.Err))
	case ofNetwork:
		return plugin.Outage(fmt.Errorf("cannot reach MySQL at %s: %w", s.Address, err))
	default:
		return plugin.Outage(fmt.Errorf("the login to MySQL at %s broke off: %w", s.Address, err))
	}
}
