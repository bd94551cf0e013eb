package dcpserver

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/xdg-go/scram"
)

// scramRounds is the fewest that gocbcore accepts. Tests log in very often.
const scramRounds = 1000

type login struct {
	password string
	// stored caches the SCRAM keys by mechanism.
	stored map[string]scram.StoredCredentials
}

func newLogin(password string) login {
	return login{password, map[string]scram.StoredCredentials{}}
}

func (l login) accepts(user, password string) bool { return user == Username && password == l.password }

func (l login) conversation(mechanism string) (*scram.ServerConversation, error) {
	hash := map[string]scram.HashGeneratorFcn{
		"SCRAM-SHA1": scram.SHA1, "SCRAM-SHA256": scram.SHA256, "SCRAM-SHA512": scram.SHA512,
	}[mechanism]
	stored, cached := l.stored[mechanism]
	if !cached {
		client, err := hash.NewClientUnprepped(Username, l.password, "")
		if err != nil {
			return nil, err
		}
		stored, err = client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: "a pinch of salt", Iters: scramRounds})
		if err != nil {
			return nil, err
		}
		l.stored[mechanism] = stored
	}
	server, err := hash.NewServer(func(user string) (scram.StoredCredentials, error) {
		if user != Username {
			return scram.StoredCredentials{}, errors.New("unknown user")
		}
		return stored, nil
	})
	if err != nil {
		return nil, err
	}
	return server.NewConversation(), nil
}

func certified(state *tls.ConnectionState) bool {
	return state != nil && len(state.VerifiedChains) > 0 && state.VerifiedChains[0][0].Subject.CommonName == Username
}

func (c *Cluster) mechanisms() []string {
	if c.options.Mechanisms != nil {
		return c.options.Mechanisms
	}
	return []string{"SCRAM-SHA512", "SCRAM-SHA256", "SCRAM-SHA1", "PLAIN"}
}

func (c *conn) startLogin(p packet) reply {
	c.loggedIn, c.mechanism, c.scram = false, string(p.key), nil
	if !slices.Contains(c.cluster.mechanisms(), c.mechanism) {
		return reply{status: StatusAuthError}
	}
	if c.mechanism == "PLAIN" {
		fields := strings.Split(string(p.value), "\x00")
		if c.loggedIn = len(fields) == 3 && c.cluster.login.accepts(fields[1], fields[2]); !c.loggedIn {
			return reply{status: StatusAuthError}
		}
		return reply{}
	}
	var err error
	if c.scram, err = c.cluster.login.conversation(c.mechanism); err != nil {
		return reply{status: StatusAuthError}
	}
	return c.continueLogin(p)
}

func (c *conn) continueLogin(p packet) reply {
	if c.scram == nil {
		return reply{status: StatusAuthError}
	}
	answer, err := c.scram.Step(string(p.value))
	if err != nil {
		return reply{status: StatusAuthError}
	}
	if c.loggedIn = c.scram.Valid(); !c.loggedIn {
		return reply{status: StatusAuthContinue, value: []byte(answer)}
	}
	return reply{value: []byte(answer)}
}
