package kafka

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/plugin"
)

// mskHost is only signed for, never contacted.
const mskHost = "b-1.demo.abc.c2.kafka.eu-west-1.amazonaws.com"

func mechanismOf(t *testing.T, config props) sasl.Mechanism {
	t.Helper()
	o := plugin.NewOptions(config)
	mechanism := declareLogin(o).mechanism(o)
	faults, notices := o.Finish()
	must(t, append(faults, notices...).Err())
	return mechanism
}

func firstMessage(t *testing.T, mechanism sasl.Mechanism) (string, error) {
	_, message, err := mechanism.Authenticate(t.Context(), mskHost+":9098")
	return string(message), err
}

func TestClientCredentials(t *testing.T) {
	var requests, life atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		if id != "app" || secret != "hunter2+/=" || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "kafka" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, secret)
			return
		}
		fmt.Fprintf(w, `{"access_token":"token%d","expires_in":%d}`, requests.Add(1), life.Load())
	}))
	defer server.Close()
	config := props{mechanismKey: "OAUTHBEARER", tokenURLKey: server.URL, jaasKey: fmt.Sprintf(
		`%s required clientId=app clientSecret="hunter2+/=" scope=kafka extension_logicalCluster="lkc-1" ssl.truststore.type=PEM ssl.truststore.location=%q;`,
		oauthModule, tlstest.File(t, tlstest.PEM("CERTIFICATE", server.Certificate().Raw)))}

	mechanism := mechanismOf(t, config)
	for _, step := range []struct {
		life int64
		want string
	}{{0, "token1"}, {3600, "token2"}, {3600, "token2"}} {
		life.Store(step.life)
		if got, err := firstMessage(t, mechanism); err != nil || got != "n,,\x01auth=Bearer "+step.want+"\x01logicalCluster=lkc-1\x01\x01" {
			t.Errorf("got %q, %v, want %s", got, err, step.want)
		}
	}
	_, err := firstMessage(t, mechanismOf(t, with(config, props{"sasl.oauthbearer.header.urlencode": "true"})))
	if err == nil || !strings.Contains(err.Error(), "401 invalid_client") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestOldTokenBridgesAnOutage(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	u, err := url.Parse(server.URL)
	must(t, err)
	for left, want := range map[time.Duration]string{time.Hour: "old", -time.Hour: ""} {
		endpoint := &tokenEndpoint{url: u, client: server.Client(), cached: "old", expires: time.Now().Add(left)}
		if got, err := endpoint.token(t.Context()); got != want || (err == nil) != (want != "") {
			t.Errorf("with %v left: %q, %v", left, got, err)
		}
	}
}

func TestTokenFileIsReadAtEachLogin(t *testing.T) {
	path := tlstest.File(t, "")
	mechanism := mechanismOf(t, props{mechanismKey: "OAUTHBEARER", jaasKey: oauthModule + " required;", tokenURLKey: "file://" + path})
	jwt := func(left time.Duration) string {
		return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(left).Unix())) + ".c2ln"
	}
	valid := jwt(time.Hour)
	for content, want := range map[string]string{valid + "\n": "Bearer " + valid + "\x01", jwt(-time.Hour): "expired", "hunter2": "does not hold a JWT"} {
		must(t, os.WriteFile(path, []byte(content), 0o600))
		if got := fmt.Sprintln(firstMessage(t, mechanism)); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// isolateAWS leaves the SDK two profiles and a local STS, and nothing of the machine's.
func isolateAWS(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("RoleArn") != "arn:aws:iam::123456789012:role/kafka" || r.FormValue("ExternalId") != "outside" || !strings.Contains(r.Header.Get("Authorization"), "Credential=DEFAULT/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprint(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>ROLE-secret</SecretAccessKey>`+
			`<SessionToken>session+/=</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
	}))
	t.Cleanup(sts.Close)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ENDPOINT_URL", sts.URL)
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_CONFIG_FILE", tlstest.File(t, ""))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", tlstest.File(t, "[default]\naws_access_key_id=DEFAULT\naws_secret_access_key=DEFAULT-secret\n"+
		"[other]\naws_access_key_id=OTHER\naws_secret_access_key=OTHER-secret\n"))
}

// signature is what Amazon's SDK signs for a connection to host.
func signature(t *testing.T, who aws.Credentials, host, date string) string {
	t.Helper()
	at, err := time.Parse("20060102T150405Z", date)
	must(t, err)
	request, err := http.NewRequest(http.MethodGet, "https://"+host+"/?Action=kafka-cluster%3AConnect&X-Amz-Expires=900", nil)
	must(t, err)
	empty := sha256.Sum256(nil)
	who.SecretAccessKey = who.AccessKeyID + "-secret"
	signed, _, err := v4.NewSigner().PresignHTTP(t.Context(), who, request, hex.EncodeToString(empty[:]), "kafka-cluster", "eu-west-1", at)
	must(t, err)
	u, err := url.Parse(signed)
	must(t, err)
	return u.Query().Get("X-Amz-Signature")
}

func TestMSKLogins(t *testing.T) {
	isolateAWS(t)
	for options, who := range map[string]aws.Credentials{
		"":                     {AccessKeyID: "DEFAULT"},
		"awsProfileName=other": {AccessKeyID: "OTHER"},
		`awsRoleArn="arn:aws:iam::123456789012:role/kafka" awsRoleExternalId=outside`: {AccessKeyID: "ROLE", SessionToken: "session+/="},
	} {
		message, err := firstMessage(t, mechanismOf(t, props{mechanismKey: "AWS_MSK_IAM", clientHandlerKey: iamHandler, jaasKey: iamModule + " required " + options + ";"}))
		must(t, err)
		var payload props
		must(t, json.Unmarshal([]byte(message), &payload))
		if payload["x-amz-signature"] != signature(t, who, mskHost, payload["x-amz-date"]) {
			t.Errorf("%s is not signed by %s", message, who.AccessKeyID)
		}

		message, err = firstMessage(t, mechanismOf(t, props{mechanismKey: "OAUTHBEARER", loginHandlerKey: iamOAuthHandler, jaasKey: oauthModule + " required " + options + ";"}))
		must(t, err)
		token, err := base64.RawURLEncoding.DecodeString(strings.Trim(strings.Fields(message)[1], "\x01"))
		must(t, err)
		u, err := url.Parse(string(token))
		must(t, err)
		if query := u.Query(); query.Get("X-Amz-Signature") != signature(t, who, "kafka.eu-west-1.amazonaws.com", query.Get("X-Amz-Date")) {
			t.Errorf("%s is not signed by %s", token, who.AccessKeyID)
		}
	}
}
