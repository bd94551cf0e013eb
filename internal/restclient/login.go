package restclient

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/tlsconf"
	"github.com/millrace-cdc/millrace/plugin"
)

// Login holds the flags that say how to log in to a server and trust it.
type Login struct {
	// NoPrompt is for a shell's completion, which cannot answer one.
	NoPrompt bool

	user, password, configFile string
	passwordVariable           string
}

// AddFlags declares the flags. Those of a command's second server have a prefix, and no short forms.
func (l *Login) AddFlags(flags *pflag.FlagSet, prefix, passwordVariable string) {
	user, password := "u", "p"
	if l.passwordVariable = passwordVariable; prefix != "" {
		user, password = "", ""
	}
	flags.StringVarP(&l.user, prefix+"user", user, "", "the user for basic auth")
	flags.StringVarP(&l.password, prefix+"password", password, "", "the user's password; without it, "+passwordVariable+" or else a prompt")
	flags.StringVar(&l.configFile, prefix+"config-file", "", "a .properties `FILE` with ssl.truststore.* and ssl.keystore.* for an https URL")
}

// Open returns the server at address. On a terminal it asks for a password that nothing else gives.
func (l *Login) Open(address string) (*Server, error) {
	tlsConfig, err := l.tls()
	if err != nil {
		return nil, err
	}
	s, err := New(address, tlsConfig)
	if err != nil {
		return nil, err
	}
	s.User, s.Password = cmp.Or(l.user, s.User), cmp.Or(l.password, s.Password, os.Getenv(l.passwordVariable))
	if input := int(os.Stdin.Fd()); s.User != "" && s.Password == "" && !l.NoPrompt && term.IsTerminal(input) {
		fmt.Fprintf(os.Stderr, "Password for %s: ", s.URL())
		password, err := term.ReadPassword(input)
		fmt.Fprintln(os.Stderr)
		s.Password = string(password)
		return s, err
	}
	return s, nil
}

func (l *Login) tls() (*tls.Config, error) {
	if l.configFile == "" {
		return nil, nil
	}
	props, err := config.ReadProperties(l.configFile)
	if err != nil {
		return nil, err
	}
	o := plugin.NewOptions(props)
	settings := tlsconf.Declare(o)
	if faults, _ := o.Finish(); len(faults) > 0 {
		return nil, fmt.Errorf("%s: %w", l.configFile, faults)
	}
	return settings.Client(), nil
}
