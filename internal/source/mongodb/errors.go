package mongodb

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/millrace-cdc/millrace/plugin"
)

// ErrHistoryLost is wrapped by the error of a capture whose position the server can no longer resume from.
var ErrHistoryLost = errors.New("the change stream cannot be resumed")

// The server's error codes that get an answer of their own.
const (
	codeUnauthorized         = 13
	codeAuthenticationFailed = 18
	codeInvalidResumeToken   = 260
	codeChangeStreamFatal    = 280
	codeHistoryLost          = 286
	codeAtlasError           = 8000 // how Atlas's shared tiers refuse a login
	codeTooLarge             = 10334
	codeUnknownStage         = 40324
)

// passing reports whether an error code comes of an election, a restart, a lost cursor or a moved chunk.
func passing(code int) bool {
	return slices.Contains([]int{
		6, 7, 89, 9001, // HostUnreachable, HostNotFound, NetworkTimeout, SocketException
		24, 50, 202, 262, // LockTimeout and the time limits
		43, 136, 175, 237, // CursorNotFound, CappedPositionLost, QueryPlanKilled, CursorKilled
		63, 150, 234, 13388, // StaleShardVersion, StaleEpoch, RetryChangeStream, StaleConfig
		90, 91, 11600, 11601, 11602, // CallbackCanceled, ShutdownInProgress and the interruptions
		94, 133, 134, 211, // NotYetInitialized, FailedToSatisfyReadPreference, ReadConcernMajorityNotAvailableYet, KeyNotFound
		189, 10107, 13435, 13436, // PrimarySteppedDown and the three ways not to be primary
	}, code)
}

// refusal returns the server's error code, or 0 if err is not from a server.
func refusal(err error) (code int, retry bool) {
	var labels []string
	if e, ok := errors.AsType[driver.Error](err); ok && e.Code != 0 {
		code, labels = int(e.Code), e.Labels
	} else if e, ok := errors.AsType[mongo.CommandError](err); ok {
		code, labels = int(e.Code), e.Labels
	}
	return code, code == 0 || passing(code) || slices.Contains(labels, "ResumableChangeStreamError") || slices.Contains(labels, "RetryableError")
}

// problem is an error that changing an option, or what it names, mends.
type problem struct{ key, message string }

func (p *problem) Error() string { return p.message }

func problemf(key, format string, args ...any) error {
	return plugin.Fatal(&problem{key, fmt.Sprintf(format, args...)})
}

// explain classes an error of the driver that came while doing something to a scope.
func (c *Connection) explain(err error, doing string, scope Namespace) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[topology.ServerSelectionError](err); ok {
		var states []string
		for _, server := range e.Desc.Servers {
			if server.LastError != nil {
				states = append(states, fmt.Sprintf("%s: %v", server.Addr, server.LastError))
			} else {
				states = append(states, fmt.Sprintf("%s is %s", server.Addr, server.Kind))
			}
		}
		return plugin.Outage(fmt.Errorf("no MongoDB server is ready to be read (%s)", strings.Join(states, "; ")))
	}
	switch code, retry := refusal(err); {
	case code == codeAuthenticationFailed, code == codeAtlasError:
		return problemf(c.loginKey(), "MongoDB refused the login: check the user, the password and the database that holds the user (authSource)")
	case code == codeUnauthorized:
		role := fmt.Sprintf("read on database %s", scope.Database)
		if scope.Database == "" {
			role = "readAnyDatabase, or, if just one database is captured, read on that database"
		}
		return problemf(c.loginKey(), "MongoDB does not allow %s %s: log in as a user with the role %s", doing, scope.label(), role)
	case retry:
		return plugin.Outage(fmt.Errorf("%s %s: %w", doing, scope.label(), err))
	default:
		return plugin.Fatal(fmt.Errorf("%s %s: %w", doing, scope.label(), err))
	}
}

// Faults turns the error of a check into the results of [plugin.Source.Check].
func (c *Connection) Faults(err error) (plugin.Faults, error) {
	if err == nil || plugin.ClassOf(err, plugin.ClassOutage) == plugin.ClassOutage {
		return nil, plugin.Outage(err)
	}
	key := c.URI.key
	if p, ok := errors.AsType[*problem](err); ok {
		key = p.key
	}
	return plugin.Faults{{Key: key, Message: err.Error()}}, nil
}
