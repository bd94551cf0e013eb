package registry

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/millrace-cdc/millrace/plugin"
)

// connection reaches a registry at any of its URLs, and classes what goes wrong.
type connection struct {
	urls    []*url.URL
	current int // the URL that answered last
	http    *http.Client
	headers http.Header
	oauth   *issuer
}

// refusal is a registry's verdict on a request, which asking again or elsewhere does not change.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refusedWith(err error, status int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == status
}

// call returns a refusal, marked as a bad record, or else an outage once each URL has failed.
func (c *connection) call(ctx context.Context, method, path string, body, into any) error {
	var failures []string
	for range c.urls {
		base := *c.urls[c.current]
		login := base.User
		base.User = nil // keeps the user's name, often an API key, out of errors too
		client, err := sr.NewClient(sr.URLs(base.String()), sr.HTTPClient(c.http), sr.UserAgent("millrace"),
			sr.PreReq(func(request *http.Request) error { return c.authorize(request, login) }))
		if err == nil {
			err = client.Do(ctx, method, path, body, into)
		}
		if err == nil {
			return nil
		}
		if response, ok := errors.AsType[*sr.ResponseError](err); ok {
			if isVerdict(response) {
				return plugin.BadRecord(&refusal{response.StatusCode, fmt.Sprintf("%.1000s (registry error %d)", response.Message, response.ErrorCode)})
			}
			if response.StatusCode == http.StatusUnauthorized && c.oauth != nil {
				c.oauth.token = nil
			}
			err = fmt.Errorf("%s %s: HTTP %d: %s", method, response.URL, response.StatusCode, explain(response))
		}
		failures = append(failures, err.Error())
		c.current = (c.current + 1) % len(c.urls)
	}
	return plugin.Outage(fmt.Errorf("the Schema Registry is not available: %s", strings.Join(failures, "; ")))
}

func (c *connection) authorize(request *http.Request, login *url.Userinfo) error {
	maps.Copy(request.Header, c.headers)
	if login != nil {
		password, _ := login.Password()
		request.SetBasicAuth(login.Username(), password)
	}
	if c.oauth != nil {
		return c.oauth.authorize(request, c.http)
	}
	return nil
}

// isVerdict tells the registry's judgement of a schema or id from all else. A
// plain 404 comes from a gateway or a wrong URL, and a read-only mode passes:
// to blame records for those would send a whole topic to the dead letters.
func isVerdict(r *sr.ResponseError) bool {
	switch r.StatusCode {
	case http.StatusNotFound:
		return r.ErrorCode/100 == http.StatusNotFound
	case http.StatusConflict, http.StatusUnprocessableEntity:
		return r.ErrorCode != 0 && r.ErrorCode != sr.ErrOperationNotPermitted.Code
	default:
		return false
	}
}

// explain leaves out the body, in which a gateway may echo the request's secrets.
func explain(r *sr.ResponseError) string {
	switch {
	case r.StatusCode == http.StatusUnauthorized, r.StatusCode == http.StatusForbidden:
		return "access denied: check the basic.auth or bearer.auth options and that login's rights"
	case r.StatusCode == http.StatusNotFound, r.StatusCode < http.StatusBadRequest:
		return "no Schema Registry answers there: check schema.registry.url"
	case r.ErrorCode == sr.ErrOperationNotPermitted.Code:
		return "the registry's mode does not allow new schemas"
	default:
		return http.StatusText(r.StatusCode)
	}
}

const maxAnswer = 32 << 20

// boundedTransport keeps an endless answer from filling the memory.
type boundedTransport struct{ http.RoundTripper }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}
