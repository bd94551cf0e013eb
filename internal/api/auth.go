package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	authKey       = "millrace.auth"
	usersKey      = "millrace.auth.file"
	extensionsKey = "rest.extension.classes"

	basicAuthLines = "\n    " + authKey + "=basic\n    " + usersKey + "=/etc/millrace/users.properties\n"
)

// auth is who may use the API.
type auth struct {
	users *users
	// settled says that an open listener needs no fault: it is wanted, or another fault tells what to add.
	settled bool
}

func declareAuth(o *plugin.Options) auth {
	mode := o.Choice(authKey, "", []string{"basic", "none"}, "`basic` asks every request for a user and password from `"+usersKey+"`. "+
		"`none` lets anyone who can reach a listener use it, also beyond loopback.", plugin.NoDefault, plugin.Important)
	path := o.String(usersKey, "", "A properties file of `user=password` lines, as Kafka's PropertyFileLoginModule reads. It is read again when it changes.", plugin.NoDefault)
	a := auth{settled: mode != ""}
	switch {
	case mode == "none" && path != "":
		o.Fault(authKey, "is none, but %s is given: use basic, or remove the file", usersKey)
	case mode == "basic" && path == "":
		o.Fault(usersKey, "is required for basic auth: name a file of user=password lines")
	case path != "":
		a.users = &users{path: path}
		if passwords, err := a.users.current(); err != nil {
			o.Fault(usersKey, "%v", err)
		} else if len(passwords) == 0 {
			o.Fault(usersKey, "%s has no user with a password: add a line user=password", path)
		}
	}

	for _, class := range o.List(extensionsKey, "", "Only Kafka's BasicAuthSecurityRestExtension, which then needs `"+usersKey+"` in place of its JAAS file.") {
		if !isBasicAuthExtension(class) {
			o.Fault(extensionsKey, "%q is a Java class, which cannot be loaded: remove it, and use %s or a proxy for what it did", class, authKey)
		} else if a.users == nil {
			a.settled = true
			o.Fault(extensionsKey, "asks for basic auth, whose users Java finds through a JAAS file. Add these lines, with the path that PropertyFileLoginModule has there:%s",
				strings.TrimSuffix(basicAuthLines, "\n"))
		}
	}
	return a
}

// check refuses a listener that would be open to the network by oversight.
func (a auth) check(o *plugin.Options, l listener) {
	switch {
	case l.loopback() || l.certified || l.role == monitorRole:
	case a.users != nil:
		if l.scheme == "http" {
			o.Notice(l.key, "has %s, over which passwords travel unencrypted: use https unless a proxy or the network encrypts", l)
		}
	case !a.settled:
		o.Fault(l.key, "%s can be reached from other machines, and nothing says who may use it. For passwords, from a file of user=password lines, add:%s"+
			"  For client certificates, use only https listeners and add:\n    ssl.client.auth=required\n"+
			"  To let anyone in, as Kafka Connect does, add:\n    %s=none", l, basicAuthLines, authKey)
	}
}

// users is a credentials file.
type users struct {
	path string

	mu        sync.Mutex
	read      os.FileInfo
	passwords map[string][sha256.Size]byte // hashed, so that comparing takes the same time at any length
	broken    bool
}

// current returns the passwords by user, reading the file again if it has changed.
func (u *users) current() (map[string][sha256.Size]byte, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	now, err := os.Stat(u.path)
	if err != nil {
		return nil, err
	}
	if u.read != nil && os.SameFile(u.read, now) && u.read.ModTime().Equal(now.ModTime()) && u.read.Size() == now.Size() {
		return u.passwords, nil
	}
	lines, err := config.ReadProperties(u.path)
	if err != nil {
		return nil, err
	}
	u.read, u.passwords = now, map[string][sha256.Size]byte{}
	for user, password := range lines {
		// Spaces at the end of a line cannot be seen, so they count on neither side.
		if password = strings.TrimRight(password, " \t"); password != "" {
			u.passwords[user] = sha256.Sum256([]byte(password))
		}
	}
	return u.passwords, nil
}

// logChange logs once that the file cannot be read.
func (u *users) logChange(log *slog.Logger, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if err != nil && !u.broken {
		log.Error("nobody can use the REST API until " + usersKey + " can be read: " + err.Error())
	}
	u.broken = err != nil
}

// require lets through the requests of known users.
func (u *users) require(log *slog.Logger, next http.Handler, refuse refuser) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		passwords, err := u.current()
		u.logChange(log, err)
		user, password, _ := r.BasicAuth()
		given := sha256.Sum256([]byte(strings.TrimRight(password, " \t")))
		wanted, known := passwords[user]
		if subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && known {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="Millrace", charset="UTF-8"`)
		refuse(w, statusError{http.StatusUnauthorized, errors.New("this worker needs a user and password: send them with basic auth")})
	})
}
