package kafka

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"regexp"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/millrace-cdc/millrace/internal/tlsconf"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	tokenURLKey      = "sasl.oauthbearer.token.endpoint.url"
	clientIDKey      = "sasl.oauthbearer.client.credentials.client.id"
	clientSecretKey  = "sasl.oauthbearer.client.credentials.client.secret"
	unsecuredHandler = securityPackage + "oauthbearer.internals.unsecured.OAuthBearerUnsecuredLoginCallbackHandler"
)

// tokenSource returns a bearer token that is valid now.
type tokenSource func(context.Context) (string, error)

type oauthOptions struct {
	url, clientID, scope        string
	clientSecret                plugin.Secret
	encodeHeader                bool
	connectTimeout, readTimeout time.Duration
}

func declareOAuth(o *plugin.Options) oauthOptions {
	options := oauthOptions{
		url: o.String(tokenURLKey, "", "Where OAUTHBEARER gets tokens: an HTTP endpoint for the client credentials grant, "+
			"or a file: URL of a JWT, which is read at each login.", plugin.Destination),
		clientID:       o.String(clientIDKey, "", "The OAuth client's id, in place of clientId in sasl.jaas.config."),
		clientSecret:   o.Secret(clientSecretKey, "The OAuth client's secret, in place of clientSecret in sasl.jaas.config."),
		scope:          o.String("sasl.oauthbearer.scope", "", "The scope to ask for, in place of scope in sasl.jaas.config."),
		encodeHeader:   o.Bool("sasl.oauthbearer.header.urlencode", false, "URL-encode the client's id and secret, as RFC 6749 asks."),
		connectTimeout: o.Millis("sasl.login.connect.timeout.ms", 10*time.Second, "How long to wait for a connection to the token endpoint."),
		readTimeout:    o.Millis("sasl.login.read.timeout.ms", 10*time.Second, "How long to wait for the token endpoint's answer."),
	}
	for _, class := range []struct {
		key   string
		known []string
	}{
		{"sasl.oauthbearer.jwt.retriever.class", []string{"DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever"}},
		{"sasl.oauthbearer.jwt.validator.class", []string{"DefaultJwtValidator", "ClientJwtValidator"}},
	} {
		for i, name := range class.known {
			class.known[i] = securityPackage + "oauthbearer." + name
		}
		o.Choice(class.key, class.known[0], class.known, "Only Kafka's own classes for client credentials and token files are accepted.", plugin.ShownAs(plugin.TypeClass))
	}
	o.Refuse("signed assertions are not implemented; use a client secret, or a file: URL of a token that another program renews", "sasl.oauthbearer.assertion.")
	o.Ignore("a token is renewed at the first login after four fifths of its life", "sasl.login.refresh.")
	o.Ignore("a failed login is retried with its connection", "sasl.login.retry.")
	o.Ignore("the broker checks tokens", "sasl.oauthbearer.jwks.", "sasl.oauthbearer.expected.", "sasl.oauthbearer.allow.unverified.",
		"sasl.oauthbearer.clock.skew.seconds", "sasl.oauthbearer.scope.claim.name", "sasl.oauthbearer.sub.claim.name")
	return options
}

// RFC 7628, section 3.1.
var (
	extensionName  = regexp.MustCompile(`^[A-Za-z]+$`)
	extensionValue = regexp.MustCompile(`^[\x21-\x7e \t\r\n]+$`)
)

func (l *login) withToken(o *plugin.Options, entry *jaasEntry) sasl.Mechanism {
	var source tokenSource
	extensionPrefix := "extension_"
	switch {
	case l.loginHandler == iamOAuthHandler:
		source = newAWSLogin(o, entry).token
	case l.loginHandler == unsecuredHandler || l.loginHandler == "" && l.oauth.url == "":
		source, extensionPrefix = unsecuredTokens(o, entry), "unsecuredLoginExtension_"
	default:
		source = l.oauth.source(o, entry)
	}
	extensions := entry.takeFamily(extensionPrefix)
	for name, value := range extensions {
		if !extensionName.MatchString(name) || name == "auth" || !extensionValue.MatchString(value) {
			o.Fault(jaasKey, "has a SASL extension that is not allowed: use letters for its name (not auth) and ASCII text for its value")
		}
	}
	return bearer{oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := source(ctx)
		return oauth.Auth{Token: token, Extensions: extensions}, err
	})}
}

func (options oauthOptions) source(o *plugin.Options, entry *jaasEntry) tokenSource {
	u, err := url.Parse(options.url)
	switch {
	case err == nil && u.Scheme == "file":
		return fileTokens(cmp.Or(u.Path, u.Opaque))
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		o.Fault(tokenURLKey, "must be an https:, http: or file: URL")
		return nil
	}
	id, secret := cmp.Or(options.clientID, entry.take("clientId")), cmp.Or(options.clientSecret.Reveal(), entry.take("clientSecret"))
	if id == "" || secret == "" {
		o.Fault(jaasKey, `needs clientId="..." and clientSecret="...", unless %s and %s are set`, clientIDKey, clientSecretKey)
	}
	if options.encodeHeader {
		id, secret = url.QueryEscape(id), url.QueryEscape(secret)
	}
	// As in Java, the endpoint has its own ssl.* options, inside the JAAS entry.
	ssl := map[string]string{}
	for name, value := range entry.takeFamily("ssl.") {
		ssl["ssl."+name] = value
	}
	nested := plugin.NewOptions(ssl)
	settings := tlsconf.DeclareIf(nested, u.Scheme == "https")
	if faults, _ := nested.Finish(); len(faults) > 0 {
		o.Fault(jaasKey, "%s: %s", faults[0].Key, faults[0].Message)
	}
	endpoint := &tokenEndpoint{
		url: u, id: id, secret: plugin.NewSecret(secret), scope: cmp.Or(options.scope, entry.take("scope")),
		client: newTokenClient(settings.Client(), options.connectTimeout, options.readTimeout),
	}
	return endpoint.token
}

// bearer words the broker's rejection, which arrives as a challenge.
type bearer struct{ sasl.Mechanism }

func (b bearer) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	_, first, err := b.Mechanism.Authenticate(ctx, host)
	return b, first, err
}

func (bearer) Challenge(challenge []byte) (bool, []byte, error) {
	if len(challenge) > 0 {
		return false, nil, errors.New("the broker rejected the token; check its issuer, audience, scope and expiry")
	}
	return true, nil, nil
}
