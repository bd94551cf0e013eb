// Package api serves Kafka Connect's REST API for a worker, and decides who may use it.
package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/millrace-cdc/millrace/internal/logging"
	"github.com/millrace-cdc/millrace/internal/worker"
)

const (
	headerTimeout = 10 * time.Second
	readTimeout   = 30 * time.Second
	// requestTimeout is Connect's.
	requestTimeout = 90 * time.Second
	idleTimeout    = 2 * time.Minute
	shutdownGrace  = 5 * time.Second
	maxHeaderBytes = 64 << 10
)

// Server is the bound listeners of a worker.
type Server struct {
	settings *Settings
	log      *slog.Logger
	sockets  []socket
	sql      SQL
	console  Console
}

// socket is a listener that is bound; its port is the real one.
type socket struct {
	listener
	bound  net.Listener
	server *http.Server
}

// Listen binds the ports. Requests wait until [Server.Serve] is called.
func (s *Settings) Listen(log *slog.Logger) (*Server, error) {
	server := &Server{settings: s, log: log}
	for _, l := range s.listeners {
		bound, err := net.Listen("tcp", l.address())
		if errors.Is(err, syscall.EADDRINUSE) && l.yields {
			log.Warn(fmt.Sprintf("port %d is in use, so the SQL server takes a free one", l.port))
			l.port = 0
			bound, err = net.Listen("tcp", l.address())
		}
		if errors.Is(err, syscall.EADDRINUSE) {
			err = fmt.Errorf("port %d is in use: stop the program that has it, or choose another port", l.port)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%s: cannot listen on %s: %w", l.key, l, err), server.Close())
		}
		l.port = bound.Addr().(*net.TCPAddr).Port
		var protocols *http.Protocols
		if l.role == sqlRole {
			protocols = l.offerHTTP2()
		}
		if l.tls != nil {
			bound = tls.NewListener(bound, l.tls)
		}
		server.sockets = append(server.sockets, socket{l, bound, &http.Server{
			ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: readTimeout + requestTimeout,
			IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes, Protocols: protocols,
			// These lines are failed handshakes, which any port scan or TCP probe causes.
			ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		}})
	}
	return server, nil
}

// URL returns where a client on this machine finds the API.
func (s *Server) URL() string { return s.urlOf(apiRole) }

func (s *Server) urlOf(role role) string {
	for _, socket := range s.sockets {
		if l := socket.listener; l.role == role {
			if l.everyInterface() {
				l.host = "localhost"
			}
			return l.String()
		}
	}
	return ""
}

// WorkerID is the host and port that status replies name the worker by.
func (s *Server) WorkerID() string {
	advertised := s.settings.advertised
	var l listener
	for _, socket := range s.sockets {
		if l = socket.listener; l.scheme == cmp.Or(advertised.scheme, l.scheme) {
			break
		}
	}
	if l.everyInterface() {
		l.host, _ = os.Hostname()
	}
	return net.JoinHostPort(cmp.Or(advertised.host, l.host, "localhost"), strconv.Itoa(cmp.Or(advertised.port, l.port)))
}

// Serve answers requests until ctx ends, and then gives those under way a moment to finish.
// The metrics listener stays until [Server.Close], so that a worker is live while its tasks drain.
func (s *Server) Serve(ctx context.Context, w *worker.Worker, levels *logging.Levels, version string) error {
	service := &service{worker: w, levels: levels, log: s.log, version: version, workerID: s.WorkerID(), lifetime: ctx, queries: s.sql.Queries}
	failed := make(chan error, len(s.sockets))
	for _, socket := range s.sockets {
		if socket.role == sqlRole {
			socket.server.Handler = s.protect(socket.listener, s.sql.Handler, s.sql.refuse)
		} else {
			socket.server.Handler = s.protect(socket.listener, s.withConsole(socket.role, service.routes(socket.role, s.settings.adminApart)), writeError)
		}
		go func() {
			if err := socket.server.Serve(socket.bound); !errors.Is(err, http.ErrServerClosed) {
				failed <- fmt.Errorf("serving %s: %w", socket.listener, err)
			}
		}()
	}
	select {
	case err := <-failed:
		return errors.Join(err, s.Close())
	case <-ctx.Done():
	}

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	for _, socket := range s.sockets {
		if socket.role != monitorRole && socket.server.Shutdown(grace) != nil {
			_ = socket.server.Close() // its listener is closed already
		}
	}
	return nil
}

// protect puts a listener's checks in front of h.
func (s *Server) protect(l listener, h http.Handler, refuse refuser) http.Handler {
	authenticated := l.certified
	if s.settings.users != nil && l.role != monitorRole {
		h, authenticated = s.settings.users.require(s.log, h, refuse), true
	}
	h = s.settings.cors.guard(h, refuse) // outside the password check, since a preflight carries none
	if l.loopback() && !authenticated {
		h = guardHost(h, s.settings.advertised.host, refuse)
	}
	return withHeaders(s.settings.headers, h)
}

// Close releases the ports and cuts off any request. It may be called more than once.
func (s *Server) Close() error {
	var errs []error
	for _, socket := range s.sockets {
		for _, err := range []error{socket.server.Close(), socket.bound.Close()} {
			if !errors.Is(err, net.ErrClosed) {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}
