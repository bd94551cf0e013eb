package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/plugin"
)

// forgetAfter is when a failure lapses if other brokers answer: the client has stopped needing that broker.
const forgetAfter = 30 * time.Second

// health follows a client's connections through franz-go's hooks.
type health struct {
	settings *Settings

	mu sync.Mutex
	// failures holds the latest of each broker, oldest first.
	failures []failure
	answered time.Time
}

type failure struct {
	broker kgo.BrokerMetadata
	at     time.Time
	err    error
	// connected tells a failed request from a failed connection.
	connected bool
}

func newHealth(s *Settings) *health { return &health{settings: s} }

func (h *health) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	h.fail(failure{broker: broker, err: err})
}

func (h *health) OnBrokerE2E(broker kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	switch kmsg.Key(key) {
	case kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate:
		return // these are part of connecting, and their success proves nothing yet
	}
	if err := e2e.Err(); err != nil {
		h.fail(failure{broker: broker, err: err, connected: true})
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answered = time.Now()
	// Bootstrap servers have negative ids, and any answer makes them needless.
	h.failures = slices.DeleteFunc(h.failures, func(f failure) bool {
		return f.broker.NodeID < 0 || f.broker.NodeID == broker.NodeID || address(f.broker) == address(broker) || h.answered.Sub(f.at) > forgetAfter
	})
}

func (h *health) fail(f failure) {
	if f.err == nil || errors.Is(f.err, context.Canceled) || errors.Is(f.err, kgo.ErrClientClosed) {
		return
	}
	if _, network := errors.AsType[net.Error](f.err); f.connected && !network && !hungUp(f.err) || errors.Is(f.err, net.ErrClosed) {
		return // the client gave up the request or connection itself
	}
	f.at = time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failures = append(slices.DeleteFunc(h.failures, func(old failure) bool { return old.broker.NodeID == f.broker.NodeID }), f)
}

func (h *health) trouble() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.failures) == 0 {
		return nil
	}
	f := h.failures[len(h.failures)-1]
	return plugin.Outage(&troubleError{"Kafka at " + address(f.broker) + " " + h.describe(f), f.err})
}

type troubleError struct {
	line  string
	cause error
}

func (e *troubleError) Error() string { return e.line }
func (e *troubleError) Unwrap() error { return e.cause }

func (h *health) describe(f failure) string {
	if words := h.describeLogin(f.err); words != "" {
		return words
	}
	if words := describeTLS(f.err); words != "" {
		return words
	}
	s := h.settings
	op, _ := errors.AsType[*net.OpError](f.err)
	timeout, _ := errors.AsType[net.Error](f.err)
	switch {
	case op != nil && op.Op == "dial":
		words := "is unreachable: " + dialCause(op)
		if f.broker.NodeID >= 0 && !slices.Contains(s.Brokers, address(f.broker)) {
			words += " (the cluster gives this address for broker " + strconv.Itoa(int(f.broker.NodeID)) + "; if it is wrong, correct advertised.listeners there)"
		}
		return words
	case timeout != nil && timeout.Timeout():
		return "does not answer in time"
	case f.connected && s.mechanism == "" && h.answered.IsZero():
		return "closed the connection at the first request: if it needs a login, set security.protocol to SASL_SSL or SASL_PLAINTEXT"
	case f.connected || !h.answered.IsZero() && hungUp(f.err):
		return "closed the connection"
	case s.tls != nil && hungUp(f.err):
		return "closed the connection during the TLS handshake: check that the listener uses TLS, and whether it needs a client certificate (ssl.keystore.location)"
	case s.tls == nil:
		return "does not answer as a plaintext Kafka listener: check the port, and if it uses TLS, set security.protocol to SSL or SASL_SSL"
	}
	return fmt.Sprintf("cannot be used: %v", f.err)
}

func (h *health) describeLogin(err error) string {
	mechanism := h.settings.mechanism
	login, own := errors.AsType[*loginError](err)
	switch {
	case own:
		return fmt.Sprintf("needs a login, and %s failed: %v", mechanism, login)
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		// The broker's own text is left out, since it can quote what was sent.
		return "refused the " + mechanism + " login: check the credentials in sasl.jaas.config"
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "does not offer " + mechanism + " on this listener: check sasl.mechanism"
	case errors.Is(err, kerr.IllegalSaslState):
		return "expects no login on this listener: set security.protocol to SSL or PLAINTEXT"
	}
	return ""
}

func describeTLS(err error) string {
	if host, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Sprintf("has a certificate for another name (%v): connect by that name, or set ssl.endpoint.identification.algorithm to empty", host)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "has a certificate that is not trusted: put its authority in ssl.truststore.location"
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("has a certificate that is not valid: %v", invalid.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "does not use TLS on this port: check the port and security.protocol"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return fmt.Sprintf("refused the TLS handshake (%v): check the client certificate (ssl.keystore.location), ssl.enabled.protocols and ssl.cipher.suites", op.Err)
	}
	return ""
}

func dialCause(op *net.OpError) string {
	if dns, ok := errors.AsType[*net.DNSError](op); ok {
		return dns.Err
	}
	if errno, ok := errors.AsType[syscall.Errno](op); ok {
		return errno.Error()
	}
	return op.Err.Error()
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func address(broker kgo.BrokerMetadata) string {
	return net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
}
