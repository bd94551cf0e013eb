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
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/restclient"
)

const maxReplyBytes = 64 << 20

// Client is one session with a server. A request that the server refuses gives an [*entity.Error].
type Client struct {
	*restclient.Server
	// Properties and Variables go with every statement.
	Properties, Variables map[string]string
}

// New returns a client of the server at address, which may hold a user and password. tlsConfig may be nil.
func New(address string, tlsConfig *tls.Config) (*Client, error) {
	server, err := restclient.New(address, tlsConfig)
	return Of(server), err
}

// Of returns a client of a server.
func Of(server *restclient.Server) *Client {
	return &Client{Server: server, Properties: map[string]string{}, Variables: map[string]string{}}
}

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
	response, err := c.Do(ctx, method, "/"+path, http.Header{"Content-Type": {entity.MediaV1}, "Accept": {accept}}, text)
	if err != nil && ctx.Err() != nil {
		return nil, errors.New("interrupted; a statement that was sent may have taken effect")
	} else if err != nil {
		return nil, fmt.Errorf("no SQL server answers at %s: %w; start one with millrace dev, or name another URL", c.URL(), err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	var failure entity.Error
	if c.read(response.Body, &failure) != nil || failure.Tag == "" {
		return nil, fmt.Errorf("%s answers %s, and not as a SQL server does: check the port, which is 8088 by default", c.URL(), response.Status)
	}
	return nil, &failure
}

func (c *Client) read(body io.ReadCloser, into any) error {
	defer body.Close()
	if err := json.UnmarshalRead(io.LimitReader(body, maxReplyBytes), into); err != nil {
		return fmt.Errorf("the answer of %s cannot be read: %w", c.URL(), err)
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
