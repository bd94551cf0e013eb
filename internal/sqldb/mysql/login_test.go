package mysql

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/internal/sqldb"
	"github.com/millrace-cdc/millrace/plugin"
)

func packet(sequence byte, body string) string {
	return string([]byte{byte(len(body)), 0, 0, sequence}) + body
}

// These are things that no MySQL server at hand can be made to say.
func TestLoginToAStrangeServer(t *testing.T) {
	const withoutTLS = "\x0a8.4.0\x00" + "\x01\x00\x00\x00" + "12345678\x00" + "\x00\x82" + "\x2d\x02\x00" + "\x08\x00" + "\x15" +
		"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00" + "123456789012\x00" + "mysql_native_password\x00"
	for _, c := range []struct {
		sslMode, greeting, reply, message string
		class                             plugin.Class
	}{
		{sslRequired, packet(0, withoutTLS), "", "offers no TLS", plugin.ClassFatal},
		{sslPreferred, packet(0, withoutTLS), packet(2, "\xfemysql_clear_password\x00"), "in clear text", plugin.ClassFatal},
		{sslPreferred, "HTTP/1.1 400 Bad Request\r\n", "", "check the port", plugin.ClassFatal},
		{sslPreferred, packet(0, withoutTLS[:30]), "", "check the port", plugin.ClassFatal},
		{sslPreferred, packet(0, "\xff\x10\x04Too many connections"), "", "takes no connections now", plugin.ClassOutage},
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		heard := make(chan []byte, 1)
		go func() {
			defer listener.Close()
			conn, err := listener.Accept()
			if err != nil {
				heard <- nil
				return
			}
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(time.Minute))
			// A failure here shows as the client's error.
			_, _ = io.WriteString(conn, c.greeting)
			first := make([]byte, 1)
			_, _ = conn.Read(first)
			_, _ = io.WriteString(conn, c.reply)
			rest, _ := io.ReadAll(conn)
			heard <- rest
		}()
		target := sqldb.NewTarget(plugin.NewOptions(nil), "", map[string]string{"user": "u", "password": "hunter2", "sslMode": c.sslMode})
		_, err = NewServer(target, listener.Addr().String()).Open(t.Context())
		if err == nil || !strings.Contains(err.Error(), c.message) || plugin.ClassOf(err, ^c.class) != c.class {
			t.Errorf("got %v, want an error of class %d about %q", err, c.class, c.message)
		}
		if bytes.Contains(<-heard, []byte("hunter2")) {
			t.Errorf("%s: the server got the password", c.message)
		}
	}
}
