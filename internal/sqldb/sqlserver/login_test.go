package sqlserver_test

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/millrace-cdc/millrace/internal/sqldb/sqlserver"
	"github.com/millrace-cdc/millrace/internal/sqldb/stddb/stddbtest"
	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	replyPacket, preloginPacket = 4, 18
	encryptOn, encryptNone      = 1, 2
)

func readPacket(r io.Reader) []byte {
	header := make([]byte, 8)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil
	}
	body := make([]byte, max(binary.BigEndian.Uint16(header[2:]), 8)-8)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil
	}
	return body
}

func writePacket(w io.Writer, kind byte, body []byte) error {
	_, err := w.Write(append(append(binary.BigEndian.AppendUint16([]byte{kind, 1}, uint16(len(body)+8)), 0, 0, 1, 0), body...))
	return err
}

// framed carries a TLS handshake in packets, as TDS does, and then steps aside.
type framed struct {
	net.Conn
	unread bytes.Buffer
	done   bool
}

func (f *framed) Read(b []byte) (int, error) {
	if f.done {
		return f.Conn.Read(b)
	}
	if f.unread.Len() == 0 {
		f.unread.Write(readPacket(f.Conn))
	}
	return f.unread.Read(b)
}

func (f *framed) Write(b []byte) (int, error) {
	if f.done {
		return f.Conn.Write(b)
	}
	return len(b), writePacket(f.Conn, preloginPacket, b)
}

// loginField reads the string of a login whose offset and length are at a place.
func loginField(login []byte, place int) string {
	units := make([]uint16, binary.LittleEndian.Uint16(login[place+2:]))
	_, _ = binary.Decode(login[binary.LittleEndian.Uint16(login[place:]):], binary.LittleEndian, units) // too few bytes show as zeros
	return string(utf16.Decode(units))
}

// server refuses every login, with a message that says what it was sent. Without a certificate it has no TLS.
func server(t *testing.T, certificate *tls.Certificate, strict bool) (address string) {
	return "127.0.0.1:" + stddbtest.Listen(t, func(conn net.Conn) {
		config, encryption := &tls.Config{}, byte(encryptNone)
		if certificate != nil {
			config.Certificates, encryption = []tls.Certificate{*certificate}, encryptOn
		}
		if strict {
			conn = tls.Server(conn, config)
		}
		if readPacket(conn) == nil || writePacket(conn, replyPacket, []byte{1, 0, 6, 0, 1, 0xff, encryption}) != nil {
			return
		}
		if certificate != nil && !strict {
			carrier := &framed{Conn: conn}
			secured := tls.Server(carrier, config)
			if secured.Handshake() != nil {
				return
			}
			conn, carrier.done = secured, true
		}
		login := readPacket(conn)
		if login == nil {
			return
		}
		const userAt, applicationAt, databaseAt = 40, 48, 68
		message := utf16.Encode([]rune("saw " + loginField(login, userAt) + "|" + loginField(login, databaseAt) + "|" + loginField(login, applicationAt) + "|"))
		refusal, _ := binary.Append(nil, binary.LittleEndian, struct {
			Number       int32
			State, Class uint8
			Length       uint16
		}{18456, 1, 14, uint16(len(message))})
		refusal, _ = binary.Append(refusal, binary.LittleEndian, message)
		refusal = append(refusal, make([]byte, 6)...) // no server, procedure or line
		reply := append(binary.LittleEndian.AppendUint16([]byte{0xaa}, uint16(len(refusal))), refusal...)
		_ = writePacket(conn, replyPacket, append(append(reply, 0xfd, 2), make([]byte, 11)...)) // the client tells if it is not delivered
	})
}

func TestURLsReachTheLogin(t *testing.T) {
	address := server(t, nil, false)
	_, port, _ := net.SplitHostPort(address)
	dead := stddbtest.Listen(t, func(net.Conn) {})
	for url, want := range map[string]string{
		"jdbc:sqlserver://@;encrypt=false":                                                    "reader||millrace",
		"JDBC:SQLServer://@;DatabaseName=Test_DB;;ENCRYPT = False;":                           "reader|Test_DB|millrace",
		"jdbc:sqlserver://@;database={a;b=}}c} ; user= {x y};applicationName=;encrypt=no":     "x y|a;b=}c|",
		`jdbc:sqlserver://127.0.0.1\ignored:` + port + ";encrypt=false":                       "reader||millrace",
		"jdbc:sqlserver://;serverName=127.0.0.1;encrypt=false;portNumber=" + port:             "reader||millrace",
		"jdbc:sqlserver://127.0.0.1:" + dead + ";failoverPartner=@;encrypt=false;database=db": "reader|db|millrace",
		"jdbc:jtds:sqlserver://@/shop;appName=old":                                            "reader|shop|old",
	} {
		stddbtest.ExpectLogin(t, sqlserver.Dialect(), strings.Replace(url, "@", address, 1), plugin.ClassFatal, "saw "+want+"|")
	}
	stddbtest.ExpectLogin(t, sqlserver.Dialect(), "jdbc:sqlserver://127.0.0.1:"+dead, plugin.ClassOutage, "cannot reach SQL Server at 127.0.0.1:"+dead)
	stddbtest.ExpectLogin(t, sqlserver.Dialect(), "jdbc:sqlserver://"+address, plugin.ClassOutage, "does not support encryption")

	silent := stddbtest.Listen(t, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	stddbtest.ExpectLogin(t, sqlserver.Dialect(), "jdbc:sqlserver://127.0.0.1:"+silent+";loginTimeout=1", plugin.ClassOutage, "deadline")
}

func TestTLS(t *testing.T) {
	authority := tlstest.NewAuthority(t, "authority")
	own, other := authority.Issue(t, "127.0.0.1"), authority.Issue(t, "db.example")
	store := ";trustStore=" + tlstest.File(t, authority.CertPEM())

	negative := own.TLS()
	der := bytes.Clone(negative.Certificate[0])
	serial := bytes.Index(der, own.Cert.SerialNumber.Bytes())
	if own.Cert.SerialNumber.Bytes()[0] >= 0x80 { // a zero before it keeps it positive
		serial--
	}
	der[serial], negative.Certificate, negative.Leaf = 0x90, [][]byte{der}, nil

	const admitted, untrusted = "saw reader", "trustServerCertificate=true"
	for _, c := range []struct {
		certificate      tls.Certificate
		properties, want string
	}{
		{own.TLS(), "", untrusted},
		{own.TLS(), ";encrypt=true;trustServerCertificate=false", untrusted},
		{own.TLS(), ";trustServerCertificate=true", admitted},
		{own.TLS(), ";encrypt=false", admitted},
		{own.TLS(), store, admitted},
		{other.TLS(), store, untrusted},
		{other.TLS(), store + ";hostNameInCertificate=db.example", admitted},
		{own.TLS(), store + ";hostNameInCertificate=db.example", untrusted},
		{other.TLS(), ";serverCertificate=" + tlstest.File(t, other.CertPEM()), admitted},
		{own.TLS(), ";serverCertificate=" + tlstest.File(t, other.CertPEM()), "not the one in serverCertificate"},
		{negative, ";trustServerCertificate=true", admitted},
		{negative, "", untrusted},
		{own.TLS(), ";encrypt=strict" + store, admitted},
		{own.TLS(), ";encrypt=strict;trustServerCertificate=true", "is not trusted"},
	} {
		address := server(t, &c.certificate, strings.Contains(c.properties, "strict"))
		stddbtest.ExpectLogin(t, sqlserver.Dialect(), "jdbc:sqlserver://"+address+c.properties, plugin.ClassFatal, c.want)
	}
	jtds := "jdbc:jtds:sqlserver://" + server(t, new(own.TLS()), false)
	stddbtest.ExpectLogin(t, sqlserver.Dialect(), jtds+";ssl=require", plugin.ClassFatal, admitted)
	stddbtest.ExpectLogin(t, sqlserver.Dialect(), jtds+";ssl=authenticate", plugin.ClassFatal, untrusted)
}

func TestBadURLs(t *testing.T) {
	stddbtest.ExpectFaults(t, sqlserver.Dialect(), map[string]string{
		"jdbc:sqlserver:host":                                          "not a SQL Server URL",
		"jdbc:sqlserver://host/db":                                     "databaseName=name",
		"jdbc:sqlserver://sa:hunter2@host":                             "not a SQL Server URL",
		"jdbc:sqlserver://host:70000":                                  "not a SQL Server URL",
		"jdbc:jtds:sybase://host":                                      "not a SQL Server URL",
		"jdbc:jtds:sqlserver://host/db?password=hunter2":               "not a SQL Server URL",
		"jdbc:sqlserver://host;password=a;hunter2":                     "in braces",
		"jdbc:sqlserver://host;password={hunter2":                      "in braces",
		"jdbc:sqlserver://host;password={a}hunter2":                    "in braces",
		"jdbc:sqlserver://host;encrypt=maybe":                          "encrypt must be one of",
		"jdbc:sqlserver://host;integratedSecurity=true":                "authenticationScheme=NTLM",
		"jdbc:sqlserver://host;authentication=ActiveDirectoryPassword": "authentication must be one of",
		"jdbc:sqlserver://host;columnEncryptionSetting=Enabled":        "columnEncryptionSetting",
		"jdbc:sqlserver://host;trustManagerClass=a.B":                  "trustManagerClass is not supported",
		"jdbc:sqlserver://host;trustStore=/no/such/file":               "trustStore must name",
		"jdbc:sqlserver://host;sslProtocol=TLSv1.3":                    "encrypt=strict",
	})
	_, faults, notices := stddbtest.Configure(sqlserver.Dialect(), "jdbc:sqlserver://host;selectMethod=cursor", nil)
	if len(faults) > 0 || !strings.Contains(notices.Error(), "selectMethod has no effect") {
		t.Errorf("got %v and %v", faults, notices)
	}
}
