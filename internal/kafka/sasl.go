package kafka

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/millrace-cdc/millrace/plugin"
)

const (
	jaasKey          = "sasl.jaas.config"
	mechanismKey     = "sasl.mechanism"
	loginHandlerKey  = "sasl.login.callback.handler.class"
	clientHandlerKey = "sasl.client.callback.handler.class"

	mechanisms = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM"

	securityPackage = "org.apache.kafka.common.security."
	plainModule     = securityPackage + "plain.PlainLoginModule"
	scramModule     = securityPackage + "scram.ScramLoginModule"
	oauthModule     = securityPackage + "oauthbearer.OAuthBearerLoginModule"
)

// login holds the sasl.* options.
type login struct {
	name, loginHandler, clientHandler string
	jaas                              plugin.Secret
	oauth                             oauthOptions
}

func declareLogin(o *plugin.Options) *login {
	class := plugin.ShownAs(plugin.TypeClass)
	l := &login{
		name: strings.ToUpper(o.String(mechanismKey, "", "How to log in: "+mechanisms+". Kerberos (GSSAPI) is not supported.",
			plugin.NoDefault, plugin.Destination, plugin.Offering("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"))),
		jaas:          o.Secret(jaasKey, "The login module and its credentials, as in `"+plainModule+` required username="alice" password="secret";`+"`."),
		loginHandler:  o.String(loginHandlerKey, "", "For OAUTHBEARER: Kafka's OAuthBearerLoginCallbackHandler, or Amazon's IAMOAuthBearerLoginCallbackHandler.", class),
		clientHandler: o.String(clientHandlerKey, "", "For Amazon MSK: IAMClientCallbackHandler or IAMOAuthBearerLoginCallbackHandler.", class),
		oauth:         declareOAuth(o),
	}
	o.Refuse("Java classes cannot be loaded; remove it and use "+mechanisms, "sasl.login.class")
	o.Ignore("it applies to Kerberos alone", "sasl.kerberos.")
	return l
}

// mechanism returns nil after it has recorded a fault.
func (l *login) mechanism(o *plugin.Options) sasl.Mechanism {
	var build func(*plugin.Options, *jaasEntry) sasl.Mechanism
	// Java takes the password from either module, and people mix them up.
	modules, example := []string{plainModule, scramModule}, ` required username="..." password="...";`
	switch l.name {
	case "PLAIN":
		build = l.withPassword
	case "SCRAM-SHA-256", "SCRAM-SHA-512":
		build = l.withPassword
		slices.Reverse(modules)
	case "OAUTHBEARER":
		build, modules, example = l.withToken, []string{oauthModule}, " required;"
	case "AWS_MSK_IAM":
		build, modules, example = withIAM, []string{iamModule}, " required;"
	case "":
		o.Fault(mechanismKey, "is required, since Java's default of GSSAPI (Kerberos) is not supported: use %s", mechanisms)
		return nil
	default:
		o.Fault(mechanismKey, "%s is not supported: use %s", l.name, mechanisms)
		return nil
	}
	l.checkHandlers(o)
	entry, err := parseJAAS(l.jaas.Reveal())
	switch {
	case l.jaas.Reveal() == "":
		o.Fault(jaasKey, "is required for %s (JAAS files are not read): write %s", l.name, modules[0]+example)
	case err != nil:
		o.Fault(jaasKey, "cannot be parsed: %v; write %s", err, modules[0]+example)
	case !slices.Contains(modules, entry.module):
		o.Fault(jaasKey, "names a login module that does not serve %s: write %s", l.name, modules[0]+example)
	default:
		mechanism := build(o, entry)
		if n := len(entry.options); n > 0 {
			o.Notice(jaasKey, "has %d options that mean nothing to this %s login", n, l.name)
		}
		return mechanism
	}
	return nil
}

func (l *login) checkHandlers(o *plugin.Options) {
	known := []string{"", iamHandler, iamOAuthHandler, unsecuredHandler,
		securityPackage + "oauthbearer.OAuthBearerLoginCallbackHandler",
		securityPackage + "oauthbearer.secured.OAuthBearerLoginCallbackHandler"}
	for _, option := range [][2]string{{loginHandlerKey, l.loginHandler}, {clientHandlerKey, l.clientHandler}} {
		if !slices.Contains(known, option[1]) {
			o.Fault(option[0], "%s is not supported: Java classes cannot be loaded; for OAuth, remove it and set %s", option[1], tokenURLKey)
		}
	}
}

func (l *login) withPassword(o *plugin.Options, entry *jaasEntry) sasl.Mechanism {
	user, password := entry.take("username"), entry.take("password")
	if user == "" || password == "" {
		o.Fault(jaasKey, `needs username="..." and password="..." for %s`, l.name)
		return nil
	}
	if l.name == "PLAIN" {
		return plain.Auth{User: user, Pass: password}.AsMechanism()
	}
	auth := scram.Auth{User: user, Pass: password, IsToken: strings.EqualFold(entry.take("tokenauth"), "true")}
	if l.name == "SCRAM-SHA-256" {
		return auth.AsSha256Mechanism()
	}
	return auth.AsSha512Mechanism()
}

// loginError is a failure on our side of a login, such as a token that cannot be had.
type loginError struct{ error }

func (e *loginError) Unwrap() error { return e.error }

func markLogin(err error) error {
	if err == nil {
		return nil
	}
	return &loginError{err}
}

// markedMechanism tells a mechanism's errors from those of the broker's connection.
type markedMechanism struct{ sasl.Mechanism }

func (m markedMechanism) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	session, first, err := m.Mechanism.Authenticate(ctx, host)
	return markedSession{session}, first, markLogin(err)
}

type markedSession struct{ sasl.Session }

func (s markedSession) Challenge(challenge []byte) (bool, []byte, error) {
	done, reply, err := s.Session.Challenge(challenge)
	return done, reply, markLogin(err)
}
