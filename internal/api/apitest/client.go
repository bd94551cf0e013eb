package apitest

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

// patience bounds a hang; no test should come near it.
const patience = time.Minute

// Client calls a worker's REST API, and fails its test if no reply comes.
type Client struct {
	T   *testing.T
	URL string
	// HTTP is the default client if nil.
	HTTP *http.Client
	// Header is added to each request. It may hold Host.
	Header http.Header
}

// Reply is a response that has been read.
type Reply struct {
	Code   int
	Header http.Header
	Body   string
}

// With returns a client that also sends the headers, which are given as names and values in turn.
func (c Client) With(header ...string) Client {
	if c.Header = c.Header.Clone(); c.Header == nil {
		c.Header = http.Header{}
	}
	for i := 0; i < len(header); i += 2 {
		c.Header.Set(header[i], header[i+1])
	}
	return c
}

// Do sends a request such as "GET /connectors". A body that is a string goes as it is, and any other as JSON.
func (c Client) Do(request string, body any) Reply {
	c.T.Helper()
	text, isText := body.(string)
	if !isText && body != nil {
		encoded, err := json.Marshal(body)
		Must(c.T, err)
		text = string(encoded)
	}
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(c.T.Context(), method, c.URL+path, strings.NewReader(text))
	Must(c.T, err)
	if body != nil {
		r.Header.Set("Content-Type", "application/json")
	}
	for name, values := range c.Header {
		r.Header[name] = values
	}
	r.Host = c.Header.Get("Host")
	if c.HTTP == nil {
		c.HTTP = &http.Client{Timeout: patience}
	}
	response, err := c.HTTP.Do(r)
	Must(c.T, err)
	defer response.Body.Close()
	replied, err := io.ReadAll(response.Body)
	Must(c.T, err)
	return Reply{response.StatusCode, response.Header, string(replied)}
}

// Expect is Do for a reply that must have a status code, and each of the texts in its body.
func (c Client) Expect(code int, request string, body any, texts ...string) Reply {
	c.T.Helper()
	reply := c.Do(request, body)
	if reply.Code != code || !reply.Has(texts...) {
		c.T.Fatalf("%.200s: got %d %.2000s\nwant %d with %q", request, reply.Code, reply.Body, code, texts)
	}
	return reply
}

// Await repeats a GET until the body has each of the texts.
func (c Client) Await(path string, texts ...string) (reply Reply) {
	c.T.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if reply = c.Do("GET "+path, nil); reply.Has(texts...) {
			return reply
		}
		if time.Now().After(deadline) {
			c.T.Fatalf("GET %s: got %d %.4000s\nwaited for %q", path, reply.Code, reply.Body, texts)
		}
	}
}

// Config returns a connector's config as the API shows it.
func (c Client) Config(name string) (config map[string]string) {
	c.T.Helper()
	Must(c.T, json.Unmarshal([]byte(c.Expect(http.StatusOK, "GET /connectors/"+name+"/config", nil).Body), &config))
	return config
}

// Has reports whether the body has each of the texts.
func (r Reply) Has(texts ...string) bool {
	for _, text := range texts {
		if !strings.Contains(r.Body, text) {
			return false
		}
	}
	return true
}

// Must fails t if err is not nil.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
