package kafka

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

const maxTokenSize = 1 << 20

// tokenEndpoint gets tokens by OAuth's client credentials grant, and caches them.
// x/oauth2 is no help here: it always URL-encodes the secret, and Java by default does not.
type tokenEndpoint struct {
	url       *url.URL
	id, scope string
	secret    plugin.Secret
	client    *http.Client

	mu             sync.Mutex
	cached         string
	renew, expires time.Time
}

func newTokenClient(config *tls.Config, connectTimeout, readTimeout time.Duration) *http.Client {
	return &http.Client{
		Timeout:       connectTimeout + readTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:             http.ProxyFromEnvironment,
			DialContext:       (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:   config,
			DisableKeepAlives: true,
		},
	}
}

func (e *tokenEndpoint) token(ctx context.Context) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	if now.Before(e.renew) {
		return e.cached, nil
	}
	token, expires, err := e.request(ctx)
	switch {
	case err == nil:
		e.cached, e.expires, e.renew = token, expires, now.Add(expires.Sub(now)/5*4)
	case time.Now().After(e.expires): // until then the old token bridges the endpoint's outage
		return "", fmt.Errorf("no token from %s: %w", e.url.Host, err)
	}
	return e.cached, nil
}

var oauthErrorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access)_[a-z_]{1,20}$`)

func (e *tokenEndpoint) request(ctx context.Context) (token string, expires time.Time, err error) {
	form := url.Values{"grant_type": {"client_credentials"}}
	if e.scope != "" {
		form.Set("scope", e.scope)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return "", expires, err
	}
	request.SetBasicAuth(e.id, e.secret.Reveal())
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	response, err := e.client.Do(request)
	if err != nil {
		return "", expires, errors.Unwrap(err) // without the URL, whose query may hold a secret
	}
	defer response.Body.Close()
	var body struct {
		Token     string      `json:"access_token"`
		ExpiresIn json.Number `json:"expires_in"`
		Error     string      `json:"error"`
	}
	malformed := json.NewDecoder(io.LimitReader(response.Body, maxTokenSize)).Decode(&body) != nil
	if response.StatusCode != http.StatusOK {
		// Nothing else of the body is shown, since it may quote the request.
		status := strings.TrimSpace(strconv.Itoa(response.StatusCode) + " " + oauthErrorCode.FindString(body.Error))
		return "", expires, fmt.Errorf("it answered %s; check the client's id, secret and scope, and %s", status, tokenURLKey)
	}
	if malformed || body.Token == "" {
		return "", expires, fmt.Errorf("its answer has no access_token; check %s", tokenURLKey)
	}
	if expires, ok := jwtExpiry(body.Token); ok {
		return body.Token, expires, nil
	}
	seconds, _ := body.ExpiresIn.Int64() // a token of unknown life is not cached
	return body.Token, time.Now().Add(time.Duration(seconds) * time.Second), nil
}

func jwtExpiry(token string) (expires time.Time, ok bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return expires, false
	}
	var claims struct{ Exp float64 }
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Exp == 0 {
		return expires, false
	}
	return time.Unix(int64(claims.Exp), 0), true
}

// fileTokens reads a file at each login, so that another program can renew it.
func fileTokens(path string) tokenSource {
	return func(context.Context) (string, error) {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		text, err := io.ReadAll(io.LimitReader(file, maxTokenSize))
		if err != nil {
			return "", err
		}
		token := strings.TrimSpace(string(text))
		switch expires, ok := jwtExpiry(token); {
		case !ok: // a mistaken path must not send some other secret to the broker
			return "", fmt.Errorf("%s does not hold a JWT with an expiry", path)
		case time.Now().After(expires):
			return "", fmt.Errorf("the token in %s expired at %s", path, expires.UTC().Format(time.RFC3339))
		}
		return token, nil
	}
}

// unsecuredTokens makes the unsigned tokens that Kafka accepts for development.
func unsecuredTokens(o *plugin.Options, entry *jaasEntry) tokenSource {
	claims := map[string]any{}
	for name, value := range entry.takeFamily("unsecuredLoginStringClaim_") {
		claims[name] = value
	}
	for name, value := range entry.takeFamily("unsecuredLoginNumberClaim_") {
		claims[name] = json.Number(value)
	}
	for name, value := range entry.takeFamily("unsecuredLoginListClaim_") {
		claims[name] = []string{}
		if value != "" { // the first character is the separator
			claims[name] = strings.Split(value[1:], value[:1])
		}
	}
	principal, lifetime := "sub", int64(3600)
	if name := entry.take("unsecuredLoginPrincipalClaimName"); name != "" {
		principal = name
	}
	entry.take("unsecuredLoginScopeClaimName") // only the broker reads the scope
	_, err := json.Marshal(claims)
	if text := entry.take("unsecuredLoginLifetimeSeconds"); text != "" && err == nil {
		lifetime, err = strconv.ParseInt(text, 10, 32)
	}
	switch {
	case err != nil:
		o.Fault(jaasKey, "has a number claim or unsecuredLoginLifetimeSeconds that is not a number")
	case claims[principal] == nil:
		o.Fault(tokenURLKey, `is required for OAUTHBEARER, unless %s makes unsigned tokens with unsecuredLoginStringClaim_sub="..."`, jaasKey)
	}
	return func(context.Context) (string, error) {
		now := time.Now().Unix()
		stamped := map[string]any{"iat": now, "exp": now + lifetime}
		for name, value := range claims {
			stamped[name] = value
		}
		payload, err := json.Marshal(stamped)
		encode := base64.RawURLEncoding.EncodeToString
		return encode([]byte(`{"alg":"none"}`)) + "." + encode(payload) + ".", err
	}
}
