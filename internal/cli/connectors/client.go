package connectors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/cli/output"
	"github.com/millrace-cdc/millrace/internal/restclient"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	maxReplyBytes = 256 << 20
	// callTimeout outlasts the 90 seconds in which a worker answers.
	callTimeout = 2 * time.Minute
	pollEvery   = 200 * time.Millisecond
)

// client calls the REST API of a Millrace or a Java worker.
type client struct {
	*restclient.Server
	// patience is how long it waits for a state, or for a rebalance to end.
	patience time.Duration
}

// refusal is a worker's error.
type refusal struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return output.Lines(r.Message, "  ") }

func hasCode(err error, code int) bool {
	r, refused := errors.AsType[*refusal](err)
	return refused && r.Code == code
}

func pathOf(name string, rest ...string) string {
	return strings.Join(append([]string{"/connectors", url.PathEscape(name)}, rest...), "/")
}

// call sends body, unless it is nil, and reads the reply into a value, unless that is nil.
func (c *client) call(ctx context.Context, method, path string, body, into any) error {
	for deadline := time.Now().Add(c.patience); ; {
		timed, cancel := context.WithTimeout(ctx, callTimeout)
		err := c.send(timed, method, path, body, into)
		cancel()
		// A conflict is a rebalance, which passes, except where a connector that is to be created exists.
		if !hasCode(err, http.StatusConflict) || time.Now().After(deadline) || method == http.MethodPost && path == "/connectors" {
			return err
		}
		if err := routine.Pause(ctx, pollEvery); err != nil {
			return err
		}
	}
}

func (c *client) send(ctx context.Context, method, path string, body, into any) (err error) {
	var text []byte
	if body != nil {
		if text, err = json.Marshal(body); err != nil {
			return err
		}
	}
	response, err := c.Do(ctx, method, path, http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}, text)
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted; a request that was sent may have taken effect")
	} else if err != nil {
		return fmt.Errorf("no worker answers at %s: %w", c.URL(), err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return fmt.Errorf("the answer of %s broke off, and the request may have taken effect: %w", c.URL(), err)
	}
	var refused refusal
	switch {
	case response.StatusCode == http.StatusUnauthorized && c.User == "":
		return fmt.Errorf("%s needs a user and password: see --help for the flags", c.URL())
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%s does not accept the password of user %s", c.URL(), c.User)
	case response.StatusCode/100 == 2 && (into == nil || json.Unmarshal(reply, into) == nil):
		return nil
	case response.StatusCode/100 != 2 && json.Unmarshal(reply, &refused) == nil && refused.Code == response.StatusCode:
		return &refused
	default:
		return fmt.Errorf("%s answers %d, and not as a Connect worker does: check the scheme, and the port, which is 8083 by default", c.URL(), response.StatusCode)
	}
}

// The states, as the REST API names them.
const (
	running = "RUNNING"
	paused  = "PAUSED"
	stopped = "STOPPED"
	failed  = "FAILED"
)

type state struct {
	State    string       `json:"state"`
	Worker   string       `json:"worker_id"`
	Trace    string       `json:"trace,omitempty"`
	Snapshot *plugin.Copy `json:"snapshot,omitempty"`
}

// reason is the first line of a trace, which from Java is a stack.
func (s state) reason() string {
	line, _, _ := strings.Cut(s.Trace, "\n")
	return line
}

type taskStatus struct {
	ID int `json:"id"`
	state
}

type status struct {
	Name      string       `json:"name"`
	Type      string       `json:"type"`
	Connector state        `json:"connector"`
	Tasks     []taskStatus `json:"tasks"`
}

func (s status) states() []state {
	all := []state{s.Connector}
	for _, t := range s.Tasks {
		all = append(all, t.state)
	}
	return all
}

// failure returns the first of the connector and its tasks that has failed.
func (s status) failure() (state, bool) {
	for _, st := range s.states() {
		if st.State == failed {
			return st, true
		}
	}
	return state{}, false
}

// is reports whether the connector and all its tasks have reached a state. What has failed will get no nearer, short of a stop.
func (s status) is(target string) bool {
	if target == stopped {
		return s.Connector.State == stopped && len(s.Tasks) == 0
	}
	for _, st := range s.states() {
		if st.State != target && st.State != failed {
			return false
		}
	}
	// Tasks are yet to be planned, unless the connector says why it has none.
	return target != running || len(s.Tasks) > 0 || s.Connector.Trace != ""
}

func (c *client) status(ctx context.Context, name string) (s status, err error) {
	err = c.call(ctx, http.MethodGet, pathOf(name, "status"), nil, &s)
	return s, err
}

// config returns nil if there is no such connector.
func (c *client) config(ctx context.Context, name string) (config map[string]string, err error) {
	if err = c.call(ctx, http.MethodGet, pathOf(name, "config"), nil, &config); hasCode(err, http.StatusNotFound) {
		return nil, nil
	}
	return config, err
}

func (c *client) names(ctx context.Context) (names []string, err error) {
	err = c.call(ctx, http.MethodGet, "/connectors", nil, &names)
	return names, err
}

// suggest adds the nearest name to the error of a connector that does not exist.
func (c *client) suggest(ctx context.Context, name string, err error) error {
	if !hasCode(err, http.StatusNotFound) {
		return err
	}
	names, _ := c.names(ctx) // without them there is no hint
	switch nearest := plugin.Nearest(name, names); nearest {
	case name:
		return err
	case "":
		return fmt.Errorf("%s has no connector %s; millrace connectors list shows its connectors", c.URL(), output.Word(name))
	default:
		return fmt.Errorf("%s has no connector %s; did you mean %s?", c.URL(), output.Word(name), output.Word(nearest))
	}
}

func (c *client) create(ctx context.Context, config map[string]string, initialState string) error {
	request := map[string]any{"name": config["name"], "config": config}
	if initialState != running { // which older Java workers do not know
		request["initial_state"] = initialState
	}
	return c.call(ctx, http.MethodPost, "/connectors", request, nil)
}

// moveTo asks for a state, and waits until the connector and its tasks show it.
func (c *client) moveTo(ctx context.Context, name, target string) (status, error) {
	action := map[string]string{running: "resume", paused: "pause", stopped: "stop"}[target]
	if err := c.call(ctx, http.MethodPut, pathOf(name, action), nil, nil); err != nil {
		return status{}, err
	}
	for deadline := time.Now().Add(c.patience); ; {
		s, err := c.status(ctx, name)
		switch {
		case err != nil && !hasCode(err, http.StatusNotFound): // Java has no status until a worker has taken the connector
			return s, err
		case err == nil && s.is(target):
			return s, nil
		case time.Now().After(deadline):
			return s, fmt.Errorf("%s is asked to %s, and within %s has got only as far as %s: see its status, or raise --timeout", output.Word(name), action, c.patience, summary(s))
		}
		if err := routine.Pause(ctx, pollEvery); err != nil {
			return s, err
		}
	}
}
