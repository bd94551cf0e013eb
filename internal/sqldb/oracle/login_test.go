package oracle_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-cdc/millrace/internal/sqldb/oracle"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb/stddbtest"
	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/plugin"
)

// unknownService is how a listener refuses a client that has got as far as naming one.
const unknownService = "ORA-12514"

// listener passes on the descriptor that each client sends, and refuses it.
func listener(t *testing.T, config *tls.Config) (port string, descriptors chan string) {
	descriptors = make(chan string, 100)
	return stddbtest.Listen(t, func(conn net.Conn) {
		if config != nil {
			conn = tls.Server(conn, config)
		}
		var sent []byte
		for !strings.HasSuffix(string(sent), ")))") {
			header := make([]byte, 8)
			if _, err := io.ReadFull(conn, header); err != nil {
				return
			}
			sent = make([]byte, binary.BigEndian.Uint16(header)-8)
			if _, err := io.ReadFull(conn, sent); err != nil {
				return
			}
		}
		_, descriptor, _ := strings.Cut(string(sent), "(DESCRIPTION=")
		descriptors <- descriptor
		const reason = "(DESCRIPTION=(ERR=12514)(ERROR_STACK=(ERROR=(CODE=12514)(EMFI=4))))"
		_, _ = conn.Write(append([]byte{0, byte(12 + len(reason)), 0, 0, 4, 0, 0, 0, 34, 0, 0, byte(len(reason))}, reason...)) // the client tells if it is not delivered
	}), descriptors
}

func adminFolder(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func TestURLsReachTheListener(t *testing.T) {
	t.Setenv("TNS_ADMIN", "")
	port, descriptors := listener(t, nil)
	dead := stddbtest.Listen(t, func(net.Conn) {})
	address := "(ADDRESS=(PROTOCOL=tcp)(HOST=127.0.0.1)(PORT=" + port + "))"
	folder := adminFolder(t, map[string]string{
		"tnsnames.ora": "\ufeffother = (DESCRIPTION=(ADDRESS=(HOST=127.0.0.1)(PORT=" + dead + ")))\r\n# shop = nothing\r\n" +
			"store, SHOP =\r\n  (DESCRIPTION = # the new one\r\n    " + address + "\r\n    (CONNECT_DATA = (SERVICE_NAME = aliased)))\r\n",
	})
	for url, want := range map[string]string{
		"thin:@127.0.0.1:PORT:XE":                                     "(SID=XE)",
		"THIN:scott/ti:ger@//127.0.0.1:PORT/sales.example":            "(SERVICE_NAME=sales.example)",
		`thin:scott/"a@b?"@127.0.0.1:PORT/sales:pooled/sales1`:        "(SERVICE_NAME=sales)(SERVER=pooled)(INSTANCE_NAME=sales1)",
		"thin:@tcp://127.0.0.1:" + dead + ",127.0.0.1:PORT/sales?a=b": "(SERVICE_NAME=sales)",
		"thin:@shop?TNS_ADMIN=" + folder:                              "(SERVICE_NAME=aliased)",
		"thin:@( description = (retry_count=3) (address_list=(address=(host=127.0.0.1)(port=" + dead + ")) " + address + ")\n" +
			"(connect_data=(sid=XE)(failover_mode=(type=select))))": "(SID=XE)",
	} {
		stddbtest.ExpectLogin(t, oracle.Dialect(), "jdbc:oracle:"+strings.Replace(url, ":PORT", ":"+port, 1), plugin.ClassOutage, unknownService)
		if len(descriptors) != 1 {
			t.Fatalf("%s: the listener had %d clients", url, len(descriptors))
		}
		if got := <-descriptors; got != address+"(CONNECT_DATA="+want+"))" {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}

func TestTLS(t *testing.T) {
	t.Setenv("TNS_ADMIN", "")
	authority := tlstest.NewAuthority(t, "authority")
	own, other, client := authority.Issue(t, "127.0.0.1"), authority.Issue(t, "db.example"), authority.Issue(t, "client")
	authorityFile := tlstest.File(t, authority.CertPEM())
	store := "?javax.net.ssl.trustStore=" + authorityFile
	const untrusted = "javax.net.ssl.trustStore"
	for _, c := range []struct {
		server           tlstest.Identity
		properties, want string
	}{
		{own, "", untrusted},
		{own, "?ssl_server_dn_match=false", untrusted},
		{own, store, unknownService},
		{own, "?TNS_ADMIN=" + adminFolder(t, map[string]string{"ojdbc.properties": untrusted + "=${TNS_ADMIN}/ca.pem", "ca.pem": authority.CertPEM()}), unknownService},
		{other, store, untrusted},
		{other, store + "&oracle.net.ssl_server_dn_match=false", unknownService},
		{other, store + "&ssl_server_cert_dn=cn%3Ddb.example", unknownService},
		{own, store + "&ssl_server_cert_dn=cn%3Ddb.example", "its subject is CN=127.0.0.1"},
	} {
		port, _ := listener(t, &tls.Config{Certificates: []tls.Certificate{c.server.TLS()}})
		class := plugin.ClassFatal
		if c.want == unknownService {
			class = plugin.ClassOutage
		}
		stddbtest.ExpectLogin(t, oracle.Dialect(), "jdbc:oracle:thin:@tcps://127.0.0.1:"+port+"/sales"+c.properties, class, c.want)
	}

	mutual := &tls.Config{Certificates: []tls.Certificate{other.TLS()}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	mutual.ClientCAs.AddCert(authority.Cert)
	port, _ := listener(t, mutual)
	url := "jdbc:oracle:thin:@(DESCRIPTION=(ADDRESS=(PROTOCOL=TCPS)(HOST=127.0.0.1)(PORT=" + port + "))(CONNECT_DATA=(SERVICE_NAME=sales))" +
		`(SECURITY=(SSL_SERVER_CERT_DN="CN=db.example")))` + store
	stddbtest.ExpectLogin(t, oracle.Dialect(), url, plugin.ClassOutage, "cannot reach Oracle")
	stddbtest.ExpectLogin(t, oracle.Dialect(), url+"&javax.net.ssl.keyStore="+tlstest.File(t, client.KeyPEM(t)+client.CertPEM()), plugin.ClassOutage, unknownService)
}

func TestBadURLs(t *testing.T) {
	t.Setenv("TNS_ADMIN", "")
	described := func(address, rest string) string {
		return "jdbc:oracle:thin:@(DESCRIPTION=(ADDRESS=(HOST=h)" + address + ")(CONNECT_DATA=(SID=x))" + rest + ")"
	}
	wallet := adminFolder(t, map[string]string{"tnsnames.ora": "", "ojdbc.properties": "oracle.net.wallet_location=(SOURCE=(METHOD=FILE))"})
	stddbtest.ExpectFaults(t, oracle.Dialect(), map[string]string{
		"jdbc:oracle://h:1521/x":                                          "not an Oracle URL",
		"jdbc:oracle:thin:@h:1521":                                        "not an Oracle URL",
		"jdbc:oracle:thin:scott/a@hunter2@h:1521:x":                       "not an Oracle URL",
		"jdbc:oracle:thin:@ldap://h:389/x,cn=OracleContext":               "not an Oracle URL",
		"jdbc:oracle:thin:@//h:99999/x":                                   "valid host and port",
		"jdbc:oracle:thin:@shop":                                          "TNS_ADMIN",
		"jdbc:oracle:thin:@shop?TNS_ADMIN=" + wallet:                      "no descriptor",
		"jdbc:oracle:thin:@//h/x?TNS_ADMIN=" + wallet:                     "truststore.jks",
		"jdbc:oracle:thin:@//h/x?oracle.net.encryption_client=always":     "must be one of",
		"jdbc:oracle:thin:@//h/x?oracle.net.authentication_services=KRB5": "is not supported",
		"jdbc:oracle:thin:@(DESCRIPTION=(CONNECT_DATA=(SID=x)))":          "without an ADDRESS",
		"jdbc:oracle:thin:@(DESCRIPTION=(ADDRESS=(HOST=h)))":              "neither a SERVICE_NAME nor a SID",
		"jdbc:oracle:thin:@" + strings.Repeat("(DESCRIPTION=", 100_000):   "not an Oracle URL",
		described("(PROTOCOL=ipc)", ""):                                   "neither tcp nor tcps",
		described("(HTTPS_PROXY=p)", ""):                                  "HTTPS_PROXY",
		described("", "(SECURITY=(MY_WALLET_DIRECTORY=/w))"):              "MY_WALLET_DIRECTORY",
		described("", "") + ")":                                           "not an Oracle URL",
	})
}
