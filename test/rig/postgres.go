package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// The superuser of every server that the rig starts.
const (
	PostgresUser     = "millrace"
	PostgresPassword = "test-only-password"
)

// nobody is the user that PostgreSQL runs as when the rig is root.
const nobody = 65534

// Postgres is a PostgreSQL server.
type Postgres struct {
	*Process
	// Port is its loopback port.
	Port int
	// DataDir holds its files, pg_hba.conf among them.
	DataDir string

	owner     T
	bin       string
	settings  Props
	databases atomic.Int32
}

// StartPostgres starts an empty server. It does not sync to disk unless
// settings say so.
func StartPostgres(t T, settings Props) *Postgres {
	t.Helper()
	p := &Postgres{owner: t, Port: FreePort(t), bin: filepath.Join(Conda(t, "postgresql=18"), "bin")}
	p.settings = Props{
		"listen_addresses":        "127.0.0.1",
		"port":                    strconv.Itoa(p.Port),
		"unix_socket_directories": "",
		"fsync":                   "off",
		"timezone":                "UTC",
	}.With(settings)

	home := tempDirIn(t, cacheDir(t, "run"))
	if os.Geteuid() == 0 {
		Must(t, os.Chown(home, nobody, nobody))
	}
	p.DataDir = filepath.Join(home, "data")
	password := filepath.Join(home, "password")
	Must(t, os.WriteFile(password, []byte(PostgresPassword), 0o644))
	Output(t, p.command("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--auth=scram-sha-256",
		"--username="+PostgresUser, "--pwfile="+password), nil)
	p.Start(t)
	return p
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), append([]string{"-D", p.DataDir}, args...)...)
	cmd.Dir = filepath.Dir(p.DataDir)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// Start brings a stopped server back, with the same port and data.
func (p *Postgres) Start(t T) {
	t.Helper()
	var args []string
	for name, value := range p.settings {
		args = append(args, "-c", name+"="+value)
	}
	server := Start(p.owner, "PostgreSQL", p.command("postgres", args...))
	p.Process = server
	p.owner.Cleanup(func() {
		// Unlike SIGKILL, this ends the backends and frees the shared memory.
		_ = server.cmd.Process.Signal(syscall.SIGQUIT)
		<-server.exited
	})
	p.Eventually(t, "PostgreSQL to accept connections", func() error {
		return p.database("postgres").exec("SELECT")
	})
}

// Stop shuts the server down, cutting off its clients.
func (p *Postgres) Stop(t T) {
	t.Helper()
	p.Signal(t, syscall.SIGINT)
	p.Wait(t)
}

// Restart is Stop, then Start.
func (p *Postgres) Restart(t T) {
	t.Helper()
	p.Stop(t)
	p.Start(t)
}

// NewDatabase creates an empty database, which lasts as long as the server.
func (p *Postgres) NewDatabase(t T) *Database {
	t.Helper()
	db := p.database(fmt.Sprintf("test%d", p.databases.Add(1)))
	p.database("postgres").Exec(t, "CREATE DATABASE "+db.Name)
	return db
}

func (p *Postgres) database(name string) *Database {
	return &Database{Addr: loopback(p.Port), Name: name}
}

// Database is one database of a [Postgres].
type Database struct {
	Addr string
	Name string
}

// DSN returns the URL that pgx takes, with the credentials.
func (d *Database) DSN() string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", PostgresUser, PostgresPassword, d.Addr, d.Name)
}

// JDBCURL returns the URL that JDBC takes, without credentials.
func (d *Database) JDBCURL() string { return "jdbc:postgresql://" + d.Addr + "/" + d.Name }

// ConnectionProps returns the URL, user and password as the JDBC connectors name them.
func (d *Database) ConnectionProps() Props {
	return Props{"connection.url": d.JDBCURL(), "connection.user": PostgresUser, "connection.password": PostgresPassword}
}

// CaptureProps returns the address, login and database as Debezium's connector names them.
func (d *Database) CaptureProps() Props {
	host, port, _ := strings.Cut(d.Addr, ":")
	return Props{"database.hostname": host, "database.port": port, "database.user": PostgresUser, "database.password": PostgresPassword, "database.dbname": d.Name}
}

// Connect opens a connection that lasts until t ends.
func (d *Database) Connect(t T) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(context.Background(), d.DSN())
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Exec runs sql on a connection of its own. Without args, sql may hold several statements.
func (d *Database) Exec(t T, sql string, args ...any) {
	t.Helper()
	Must(t, d.exec(sql, args...))
}

func (d *Database) exec(sql string, args ...any) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, d.DSN())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql, args...)
	return err
}
