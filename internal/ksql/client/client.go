// Package client calls a SQL server's REST API.
package client

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
)

const (
	connectTimeout = 10 * time.Second
	maxReplyBytes  = 64 << 20
)

// Client is one session with a server. A request that the server refuses gives an [*entity.Error].
type Client struct {
	User, Password string
	// Properties and Variables go with every statement.
	Properties, Variables map[string]string

	url  *url.URL
	http *http.Client
}

// New returns a client of the server at address, which may hold a user and password. tlsConfig may be nil.
func New(address string, tlsConfig *tls.Config) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the server's address must be a URL such as http://localhost:8088")
	}
	c := &Client{User: u.User.Username(), Properties: map[string]string{}, Variables: map[string]string{}, url: u}
	c.Password, _ = u.User.Password()
	u.User = nil
	c.http = &http.Client{
		Transport: &http.Transport{
			DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSClientConfig: tlsConfig, TLSHandshakeTimeout: connectTimeout,
			IdleConnTimeout: time.Minute,
		},
		// A redirect would carry statements, and the secrets in them, to a place that the user did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

// URL returns the server's address, without a login.
func (c *Client) URL() string { return c.url.String() }

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Info asks the server what it is.
func (c *Client) Info(ctx context.Context) (info entity.ServerInfo, err error) {
	body, err := c.call(ctx, http.MethodGet, "info", entity.MediaV1, nil)
	if err != nil {
		return info, err
	}
	return info, c.read(body, &info)
}

// Execute runs statements other than SELECT and PRINT.
func (c *Client) Execute(ctx context.Context, statements string) (results entity.List, err error) {
	request := entity.Request{KSQL: statements, StreamsProperties: quoted(c.Properties), SessionVariables: quoted(c.Variables)}
	body, err := c.call(ctx, http.MethodPost, "ksql", entity.MediaV1, &request)
	if err != nil {
		return nil, err
	}
	err = c.read(body, &results)
	return results, err
}

// Query starts a SELECT or PRINT. When it returns, a push query has its start offsets.
func (c *Client) Query(ctx context.Context, statement string) (*Lines, error) {
	request := entity.Request{SQL: statement, Properties: quoted(c.Properties), SessionVariables: quoted(c.Variables)}
	body, err := c.call(ctx, http.MethodPost, "query-stream", entity.MediaDelimited, &request)
	if err != nil {
		return nil, err
	}
	scanner := bufio.NewScanner(body)
	scanner.Buffer(nil, maxReplyBytes)
	return &Lines{body, scanner}, nil
}

func quoted(texts map[string]string) map[string]jsontext.Value {
	values := map[string]jsontext.Value{}
	for name, text := range texts {
		values[name], _ = jsontext.AppendQuote(nil, text) // bytes that are not UTF-8 are replaced
	}
	return values
}

func (c *Client) call(ctx context.Context, method, path, accept string, body *entity.Request) (io.ReadCloser, error) {
	var text []byte
	if body != nil {
		var err error
		if text, err = entity.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url.JoinPath(path).String(), bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", entity.MediaV1)
	request.Header.Set("Accept", accept)
	if c.User != "" {
		request.SetBasicAuth(c.User, c.Password)
	}
	response, err := c.http.Do(request)
	if err != nil && ctx.Err() != nil {
		return nil, errors.New("interrupted; a statement that was sent may have taken effect")
	} else if err != nil {
		return nil, fmt.Errorf("no SQL server answers at %s: %w; start one with millrace dev, or name another URL", c.url, errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	var failure entity.Error
	if c.read(response.Body, &failure) != nil || failure.Tag == "" {
		return nil, fmt.Errorf("%s answers %s, and not as a SQL server does: check the port, which is 8088 by default", c.url, response.Status)
	}
	return nil, &failure
}

func (c *Client) read(body io.ReadCloser, into any) error {
	defer body.Close()
	if err := json.UnmarshalRead(io.LimitReader(body, maxReplyBytes), into); err != nil {
		return fmt.Errorf("the answer of %s cannot be read: %w", c.url, err)
	}
	return nil
}

// Lines is a query's result: an [entity.QueryHeader] and then a JSON array for each row, or for PRINT lines of text.
type Lines struct {
	io.Closer
	scanner *bufio.Scanner
}

// Next waits for a line, which is valid until the next call. At the end it returns [io.EOF].
func (l *Lines) Next() ([]byte, error) {
	for l.scanner.Scan() {
		line := l.scanner.Bytes()
		var failure entity.Error
		if bytes.HasPrefix(line, []byte("{")) && json.Unmarshal(line, &failure) == nil && failure.Code != 0 {
			return nil, &failure
		}
		if len(line) > 0 {
			return line, nil
		}
	}
	if err := l.scanner.Err(); err != nil {
		return nil, fmt.Errorf("the connection to the server broke: %w", err)
	}
	return nil, io.EOF
}
