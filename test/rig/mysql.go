package rig

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"
)

// The user of every server that the rig starts. It has all rights.
const (
	MySQLUser     = "millrace"
	MySQLPassword = "test-only-password"
)

// MariaDBVariable names the prefix of a MariaDB installation, such as /usr, to run in place of MySQL.
const MariaDBVariable = "MILLRACE_TEST_MARIADB"

// MySQL is a MySQL server. It offers TLS, with the certificate that it makes for itself.
type MySQL struct {
	*Process
	// Port is its loopback port.
	Port int
	// DataDir holds its files, ca.pem and the binary logs among them.
	DataDir string
	// MariaDB says that it is MariaDB, which offers no TLS.
	MariaDB bool

	owner     T
	program   string
	settings  Props
	databases atomic.Int32
}

// StartMySQL starts an empty server with a row-based binary log and GTIDs. It does not sync
// to disk unless settings say so. A setting is an option of mysqld, spelled with underscores.
func StartMySQL(t T, settings Props) *MySQL {
	t.Helper()
	m := &MySQL{owner: t, Port: FreePort(t)}
	home := tempDirIn(t, cacheDir(t, "run"))
	m.DataDir = filepath.Join(home, "data")
	m.settings = Props{
		"bind_address": "127.0.0.1", "port": strconv.Itoa(m.Port), "socket": filepath.Join(home, "socket"), "skip_name_resolve": "ON",
		"server_id": "1", "log_bin": "binlog", "character_set_server": "utf8mb4", "default_time_zone": "+00:00", "max_connections": "500",
		"sync_binlog": "0", "innodb_flush_log_at_trx_commit": "0", "innodb_doublewrite": "OFF", "innodb_use_native_aio": "OFF",
		"init_file": filepath.Join(home, "init.sql"),
	}
	Must(t, os.WriteFile(m.settings["init_file"], fmt.Appendf(nil, `SET sql_log_bin = 0;
CREATE USER IF NOT EXISTS %[1]s IDENTIFIED BY '%[2]s';
GRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;
`, MySQLUser, MySQLPassword), 0o644))

	if prefix := os.Getenv(MariaDBVariable); prefix != "" {
		m.MariaDB, m.program = true, filepath.Join(prefix, "sbin", "mariadbd")
		m.settings = m.settings.With(Props{"basedir": prefix, "binlog_format": "ROW", "max_allowed_packet": "64M"})
		Output(t, exec.Command(filepath.Join(prefix, "bin", "mariadb-install-db"),
			append(mysqlArgs(m.DataDir), "--basedir="+prefix, "--skip-test-db")...), nil)
	} else {
		m.program = filepath.Join(Conda(t, "mysql-server=8.4"), "bin", "mysqld")
		m.settings = m.settings.With(Props{
			"collation_server": "utf8mb4_0900_ai_ci", "gtid_mode": "ON", "enforce_gtid_consistency": "ON", "mysqlx": "OFF",
			"innodb_redo_log_capacity": "8M", "innodb_flush_method": "nosync",
		})
		empty := install(t, "mysql-data", []string{m.program}, func(dir string) {
			Output(t, exec.Command(m.program, append(mysqlArgs(dir),
				"--initialize-insecure", "--innodb_redo_log_capacity=8M", "--innodb_doublewrite=OFF", "--innodb_flush_method=nosync")...), nil)
			Must(t, os.Remove(filepath.Join(dir, "auto.cnf"))) // so that each server makes its own UUID
		})
		Must(t, os.CopyFS(m.DataDir, os.DirFS(empty)))
	}
	m.settings = m.settings.With(settings)
	m.Start(t)
	return m
}

func mysqlArgs(dataDir string) []string {
	args := []string{"--no-defaults", "--datadir=" + dataDir}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}

// Start brings a stopped server back, with the same port and data.
func (m *MySQL) Start(t T) {
	t.Helper()
	args := mysqlArgs(m.DataDir)
	for name, value := range m.settings {
		args = append(args, "--"+name+"="+value)
	}
	m.Process = Start(m.owner, "MySQL", exec.Command(m.program, args...))
	m.Eventually(t, "MySQL to accept connections", func() error { return m.Database("").exec("DO 1") })
}

// Stop shuts the server down, cutting off its clients.
func (m *MySQL) Stop(t T) {
	t.Helper()
	m.Process.Stop(t)
}

// Restart is Stop, then Start.
func (m *MySQL) Restart(t T) {
	t.Helper()
	m.Stop(t)
	m.Start(t)
}

// NewDatabase creates an empty database, which lasts as long as the server.
func (m *MySQL) NewDatabase(t T) *MySQLDatabase {
	t.Helper()
	db := m.Database(fmt.Sprintf("test%d", m.databases.Add(1)))
	m.Database("").Exec(t, "CREATE DATABASE "+db.Name)
	return db
}

// Database names a database that exists, or none for "".
func (m *MySQL) Database(name string) *MySQLDatabase {
	return &MySQLDatabase{Addr: loopback(m.Port), Name: name}
}

// MySQLDatabase is one database of a [MySQL].
type MySQLDatabase struct {
	Addr string
	Name string
}

// DSN returns the name that go-sql-driver/mysql takes, with the credentials.
func (d *MySQLDatabase) DSN() string {
	return fmt.Sprintf("%s:%s@tcp(%s)/%s?multiStatements=true&interpolateParams=true", MySQLUser, MySQLPassword, d.Addr, d.Name)
}

// JDBCURL returns the URL that JDBC takes, without credentials.
func (d *MySQLDatabase) JDBCURL() string { return "jdbc:mysql://" + d.Addr + "/" + d.Name }

// ConnectionProps returns the URL, user and password as the JDBC connectors name them.
func (d *MySQLDatabase) ConnectionProps() Props {
	return Props{"connection.url": d.JDBCURL(), "connection.user": MySQLUser, "connection.password": MySQLPassword}
}

// Open returns a pool that lasts until t ends.
func (d *MySQLDatabase) Open(t T) *sql.DB {
	t.Helper()
	pool, err := d.open()
	Must(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

// Connect opens one session, which lasts until t ends.
func (d *MySQLDatabase) Connect(t T) *sql.Conn {
	t.Helper()
	conn, err := d.Open(t).Conn(context.Background())
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Exec runs statements on a connection of its own.
func (d *MySQLDatabase) Exec(t T, statements string, args ...any) {
	t.Helper()
	Must(t, d.exec(statements, args...))
}

func (d *MySQLDatabase) exec(statements string, args ...any) error {
	pool, err := d.open()
	if err != nil {
		return err
	}
	_, err = pool.Exec(statements, args...)
	return errors.Join(err, pool.Close())
}

func (d *MySQLDatabase) open() (*sql.DB, error) {
	config, err := mysql.ParseDSN(d.DSN())
	if err != nil {
		return nil, err
	}
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	return sql.OpenDB(connector), err
}
