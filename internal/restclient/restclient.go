// Package restclient is how the commands reach a server's REST API: its address, TLS and login.
package restclient

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const connectTimeout = 10 * time.Second

// Server is a REST API, and how to log in to it.
type Server struct {
	User, Password string

	url  string
	http *http.Client
}

// New returns the server at address, which may hold a user and password. tlsConfig may be nil.
func New(address string, tlsConfig *tls.Config) (*Server, error) {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the server's address must be a URL such as http://HOST:PORT")
	}
	s := &Server{User: u.User.Username()}
	s.Password, _ = u.User.Password()
	u.User = nil
	s.url = strings.TrimSuffix(u.String(), "/")
	s.http = &http.Client{
		Transport: &http.Transport{
			DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSClientConfig: tlsConfig, TLSHandshakeTimeout: connectTimeout,
			IdleConnTimeout: time.Minute,
		},
		// A redirect would carry a request, and the secrets in it, to a place that the user did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return s, nil
}

// URL returns the server's address, without a login.
func (s *Server) URL() string { return s.url }

// Close drops the idle connections.
func (s *Server) Close() { s.http.CloseIdleConnections() }

// Do sends a request for a path that is escaped and starts with a slash. An error says why no response came.
func (s *Server) Do(ctx context.Context, method, path string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if request.Header = header; s.User != "" {
		request.SetBasicAuth(s.User, s.Password)
	}
	response, err := s.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the URL, which the caller names
	}
	return response, err
}
