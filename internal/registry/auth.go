package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/millrace-cdc/millrace/plugin"
)

func (c *connection) declareAuth(o *plugin.Options) {
	const sourceKey, infoKey = "basic.auth.credentials.source", "basic.auth.user.info"
	source := o.Choice(sourceKey, "", []string{"URL", "USER_INFO"},
		"Where the user and password come from. By default, from basic.auth.user.info if it is set, and else from the URL.", prefixed, plugin.NoDefault)
	info := o.Secret(infoKey, "The login for basic auth, as user:password.", prefixed).Reveal()
	switch user, password, ok := strings.Cut(info, ":"); {
	case source == "URL" && info != "":
		o.Notice(infoKey, "has no effect while %s is URL", o.Key(sourceKey))
	case ok:
		for _, u := range c.urls {
			u.User = url.UserPassword(user, password)
		}
	case source == "USER_INFO" || info != "":
		o.Fault(infoKey, "must be of the form user:password")
	}

	c.declareBearer(o)
	if (c.oauth != nil || c.headers.Get("Authorization") != "") && slices.ContainsFunc(c.urls, func(u *url.URL) bool { return u.User != nil }) {
		o.Fault(sourceKey, "basic auth cannot be used together with a bearer token or an Authorization header: remove one of them")
	}
}

func (c *connection) declareBearer(o *plugin.Options) {
	const sourceKey, tokenKey, issuerKey = "bearer.auth.credentials.source", "bearer.auth.token", "bearer.auth.issuer.endpoint.url"
	source := o.Choice(sourceKey, "STATIC_TOKEN", []string{"STATIC_TOKEN", "OAUTHBEARER"},
		"Where a bearer token comes from: bearer.auth.token, or an OAuth issuer by the client credentials grant.", prefixed)
	token := o.Secret(tokenKey, "A bearer token that does not change.", prefixed).Reveal()
	issuer := &issuer{config: clientcredentials.Config{
		TokenURL:     o.String(issuerKey, "", "The token endpoint of the OAuth issuer.", prefixed, plugin.Destination),
		ClientID:     o.String("bearer.auth.client.id", "", "The OAuth client id.", prefixed),
		ClientSecret: o.Secret("bearer.auth.client.secret", "The OAuth client secret.", prefixed).Reveal(),
		Scopes:       strings.Fields(o.String("bearer.auth.scope", "", "The OAuth scope to ask for.", prefixed)),
		AuthStyle:    oauth2.AuthStyleInHeader,
	}}
	issuer.margin = time.Second * time.Duration(o.Int("bearer.auth.cache.expiry.buffer.seconds", 300,
		"How long before it expires a token is replaced.", prefixed, plugin.AtLeast(0)))
	for _, h := range [][3]string{
		{"bearer.auth.logical.cluster", "target-sr-cluster", "The id of the registry's cluster in Confluent Cloud."},
		{"bearer.auth.identity.pool.id", "Confluent-Identity-Pool-Id", "The id of the identity pool in Confluent Cloud."},
	} {
		if value := o.String(h[0], "", h[2], prefixed); value != "" {
			c.headers.Set(h[1], value)
		}
	}
	o.Ignore("tokens are passed on without being read", "bearer.auth.scope.claim.name", "bearer.auth.sub.claim.name")
	o.Refuse("use STATIC_TOKEN or OAUTHBEARER", "bearer.auth.custom.provider.class", "bearer.auth.uami.")

	if source == "STATIC_TOKEN" {
		if token != "" {
			c.headers.Set("Authorization", "Bearer "+token)
		} else if o.Has(sourceKey) {
			o.Fault(tokenKey, "is needed when %s is STATIC_TOKEN", o.Key(sourceKey))
		}
		if issuer.config.TokenURL != "" {
			o.Notice(issuerKey, "has no effect unless %s is OAUTHBEARER", o.Key(sourceKey))
		}
		return
	}
	c.oauth = issuer
	if token != "" {
		o.Notice(tokenKey, "has no effect while %s is OAUTHBEARER", o.Key(sourceKey))
	}
	if u, err := url.Parse(issuer.config.TokenURL); err != nil || u.User != nil || (u.Scheme != "http" && u.Scheme != "https") {
		o.Fault(issuerKey, "must be an http or https URL without a login when %s is OAUTHBEARER", o.Key(sourceKey))
	}
	if issuer.config.ClientID == "" || issuer.config.ClientSecret == "" {
		o.Fault("bearer.auth.client.id", "and %s are needed when %s is OAUTHBEARER", o.Key("bearer.auth.client.secret"), o.Key(sourceKey))
	}
}

// issuer gets OAuth tokens, and keeps each while it lasts. The library's own
// cache would fetch under the context of the first call for ever.
type issuer struct {
	config clientcredentials.Config
	margin time.Duration
	token  *oauth2.Token
}

func (i *issuer) authorize(request *http.Request, client *http.Client) error {
	if i.token == nil || (!i.token.Expiry.IsZero() && time.Until(i.token.Expiry) < i.margin) {
		token, err := i.config.Token(context.WithValue(request.Context(), oauth2.HTTPClient, client))
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok { // its text holds the body, which may echo the secret
			return fmt.Errorf("the OAuth issuer gave no token (HTTP %d): check the bearer.auth options", refusal.Response.StatusCode)
		}
		if err != nil {
			return fmt.Errorf("OAuth issuer: %w", err)
		}
		i.token = token
	}
	i.token.SetAuthHeader(request)
	return nil
}
