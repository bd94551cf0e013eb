//go:build integration

package kafka_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/test/rig"
)

// MSK cannot be had here. Instead we and Amazon's Java login module log in to
// one mock, and two logins that are signed in the same second must be equal.
func TestMSKLoginsEqualAmazons(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "eu-west-1",
		"AWS_ACCESS_KEY_ID": "EXAMPLE", "AWS_SECRET_ACCESS_KEY": "example", "AWS_SESSION_TOKEN": "session+/=",
		"AWS_CONFIG_FILE": tlstest.File(t, ""), "AWS_SHARED_CREDENTIALS_FILE": tlstest.File(t, ""),
	} {
		t.Setenv(name, value)
	}
	mock := startLoginRecorder(t)
	const iam = "software.amazon.msk.auth.iam."
	// The host is signed, and Java turns an address into a name first.
	base := rig.Props{"bootstrap.servers": strings.Replace(mock.addr, "127.0.0.1", "localhost", 1), "security.protocol": "SASL_PLAINTEXT"}
	configs := []rig.Props{
		base.With(rig.Props{"sasl.mechanism": "AWS_MSK_IAM", "sasl.jaas.config": iam + "IAMLoginModule required;",
			"sasl.client.callback.handler.class": iam + "IAMClientCallbackHandler"}),
		base.With(rig.Props{"sasl.mechanism": "OAUTHBEARER", "sasl.jaas.config": oauthModule + ";",
			"sasl.login.callback.handler.class":  iam + "IAMOAuthBearerLoginCallbackHandler",
			"sasl.client.callback.handler.class": iam + "IAMOAuthBearerLoginCallbackHandler"}),
	}
	java := rig.Start(t, "Java client", rig.JVM{Jars: "msk"}.Command(t, "KeepLoggingIn", configs[0].File(t), configs[1].File(t)))
	for _, props := range configs {
		client, mechanism := newClient(t, kafka.Admin, props), props["sasl.mechanism"]
		var ours, theirs map[string]string
		java.Eventually(t, "two logins in one second", func() error {
			err := client.Check(t.Context())
			if ours, theirs = mock.pair(mechanism); ours == nil {
				return fmt.Errorf("none yet; ours ended with: %w", err)
			}
			return nil
		})
		if !maps.Equal(ours, theirs) || ours["x-amz-signature"] == "" {
			t.Errorf("%s:\nours   %v\nJava's %v", mechanism, ours, theirs)
		}
	}
}

// loginRecorder is a broker that notes each login and refuses it.
type loginRecorder struct {
	addr   string
	mu     sync.Mutex
	logins map[loginKey]map[string]string
}

type loginKey struct {
	mechanism, second string
	ours              bool
}

func startLoginRecorder(t *testing.T) *loginRecorder {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	rig.Must(t, err)
	t.Cleanup(cluster.Close)
	r := &loginRecorder{addr: cluster.ListenAddrs()[0], logins: map[loginKey]map[string]string{}}
	cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		switch response := request.ResponseKind().(type) {
		case *kmsg.SASLHandshakeResponse:
			return response, nil, true
		case *kmsg.SASLAuthenticateResponse:
			if err := r.note(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes); err != nil {
				t.Error(err)
			}
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
			return response, nil, true
		}
		return nil, nil, false
	})
	return r
}

func (r *loginRecorder) note(message []byte) error {
	mechanism, fields := "AWS_MSK_IAM", map[string]string{}
	if _, token, ok := strings.Cut(string(message), "auth=Bearer "); ok {
		presigned, err := base64.RawURLEncoding.DecodeString(strings.Trim(token, "\x01"))
		if err != nil {
			return err
		}
		u, err := url.Parse(string(presigned))
		if err != nil {
			return err
		}
		mechanism, fields["host"] = "OAUTHBEARER", u.Host
		for name, values := range u.Query() {
			fields[strings.ToLower(name)] = values[0]
		}
	} else if err := json.Unmarshal(message, &fields); err != nil {
		return err
	}
	key := loginKey{mechanism, fields["x-amz-date"], fields["user-agent"] == "millrace"}
	delete(fields, "user-agent")
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logins[key] = fields
	return nil
}

func (r *loginRecorder) pair(mechanism string) (ours, theirs map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, fields := range r.logins {
		if other := r.logins[loginKey{mechanism, key.second, false}]; key.mechanism == mechanism && key.ours && other != nil {
			return fields, other
		}
	}
	return nil, nil
}
