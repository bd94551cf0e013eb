package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
)

// The superuser of a deployment with [MongoConfig.Auth].
const (
	MongoUser     = "root"
	MongoPassword = "Password1234"
)

// MongoConfig describes a replica set. The zero value is one member without logins.
type MongoConfig struct {
	// Name is the set's name; the default is rs0.
	Name    string
	Members int
	// Auth requires logins, and creates [MongoUser].
	Auth bool
	// Args are more arguments of mongod.
	Args []string
}

// Mongo is a MongoDB deployment: a replica set, a sharded cluster or a standalone server.
type Mongo struct {
	// Nodes are the servers that clients connect to.
	Nodes []*MongoNode
	// Name is the replica set's name, or "".
	Name string
	// Client is the superuser's. Its writes wait for a majority.
	Client *mongo.Client

	auth      bool
	databases atomic.Int32
}

// MongoNode is one mongod or mongos.
type MongoNode struct {
	*Process
	Addr string

	owner   T
	program string
	args    []string
}

func startMongoNode(t T, program string, args ...string) *MongoNode {
	t.Helper()
	n := &MongoNode{owner: t, Addr: FreeAddr(t), program: program}
	host, port, _ := net.SplitHostPort(n.Addr)
	n.args = append([]string{"--bind_ip", host, "--port", port, "--nounixsocket", "--setParameter", "diagnosticDataCollectionEnabled=false"}, args...)
	if program == "mongod" {
		n.args = append(n.args, "--dbpath", tempDirIn(t, cacheDir(t, "run")), "--wiredTigerCacheSizeGB", "1")
	}
	n.Start(t)
	return n
}

// Start brings a stopped or killed server back, with the same port and data, and returns at once.
// MILLRACE_TEST_MONGODB names another release on conda-forge than 8.0.
func (n *MongoNode) Start(t T) {
	t.Helper()
	bin := filepath.Join(Conda(t, "mongodb="+cmp.Or(os.Getenv("MILLRACE_TEST_MONGODB"), "8.0")), "bin", n.program)
	n.Process = Start(n.owner, n.program, exec.Command(bin, n.args...))
}

// command runs an admin command on this server alone, without a login, until it succeeds.
func (n *MongoNode) command(t T, command bson.D, accept func(reply bson.Raw) error) {
	t.Helper()
	n.WaitForLog(t, "Waiting for connections")
	client, err := mongo.Connect(options.Client().SetHosts([]string{n.Addr}).SetDirect(true).SetServerSelectionTimeout(time.Second))
	Must(t, err)
	defer func() { _ = client.Disconnect(context.Background()) }()
	n.Eventually(t, command[0].Key, func() error {
		reply, err := client.Database("admin").RunCommand(context.Background(), command).Raw()
		if err == nil && accept != nil {
			err = accept(reply)
		}
		return err
	})
}

// StartMongo starts an empty replica set. An idle one writes to its oplog every second.
func StartMongo(t T, config MongoConfig) *Mongo {
	t.Helper()
	m := launchReplicaSet(t, config)
	m.initiate(t)
	m.awaitPrimary(t)
	if config.Auth {
		m.Nodes[0].command(t, bson.D{{Key: "createUser", Value: MongoUser}, {Key: "pwd", Value: MongoPassword}, {Key: "roles", Value: bson.A{"root"}}}, nil)
	}
	m.connect(t)
	return m
}

func launchReplicaSet(t T, config MongoConfig) *Mongo {
	t.Helper()
	m := &Mongo{Name: cmp.Or(config.Name, "rs0"), auth: config.Auth}
	args := append([]string{"--replSet", m.Name, "--setParameter", "periodicNoopIntervalSecs=1"}, config.Args...)
	if !slices.Contains(args, "--oplogSize") {
		args = append(args, "--oplogSize", "2048")
	}
	if config.Auth {
		keyFile := filepath.Join(t.TempDir(), "key")
		Must(t, os.WriteFile(keyFile, []byte("testonlykey"), 0o600))
		args = append(args, "--keyFile", keyFile)
	}
	for range max(config.Members, 1) {
		m.Nodes = append(m.Nodes, startMongoNode(t, "mongod", args...))
	}
	return m
}

func (m *Mongo) initiate(t T) {
	t.Helper()
	var members bson.A
	for i, node := range m.Nodes {
		node.WaitForLog(t, "Waiting for connections")
		members = append(members, bson.M{"_id": i, "host": node.Addr})
	}
	settings := bson.M{"heartbeatIntervalMillis": 500, "electionTimeoutMillis": 4000}
	m.Nodes[0].command(t, bson.D{{Key: "replSetInitiate", Value: bson.M{"_id": m.Name, "members": members, "settings": settings}}}, nil)
}

func (m *Mongo) awaitPrimary(t T) {
	t.Helper()
	m.Nodes[0].command(t, bson.D{{Key: "isMaster", Value: 1}}, func(reply bson.Raw) error {
		if reply.Lookup("primary").IsZero() || len(m.Nodes) == 1 && !reply.Lookup("ismaster").Boolean() {
			return errors.New("there is no primary yet")
		}
		return nil
	})
}

// StartMongoStandalone starts a server that belongs to no replica set.
func StartMongoStandalone(t T) *Mongo {
	t.Helper()
	m := &Mongo{Nodes: []*MongoNode{startMongoNode(t, "mongod")}}
	m.connect(t)
	return m
}

// StartMongoCluster starts a sharded cluster behind one mongos. Its shards are shard0, shard1 and so on.
func StartMongoCluster(t T, shards int) *Mongo {
	t.Helper()
	sets := []*Mongo{launchReplicaSet(t, MongoConfig{Name: "config", Args: []string{"--configsvr"}})}
	for i := range shards {
		sets = append(sets, launchReplicaSet(t, MongoConfig{Name: fmt.Sprint("shard", i), Args: []string{"--shardsvr"}}))
	}
	for _, set := range sets {
		set.initiate(t)
	}
	for _, set := range sets {
		set.awaitPrimary(t)
	}
	router := startMongoNode(t, "mongos", "--configdb", sets[0].Name+"/"+sets[0].Hosts())
	for _, shard := range sets[1:] {
		router.command(t, bson.D{{Key: "addShard", Value: shard.Name + "/" + shard.Hosts()}}, nil)
	}
	m := &Mongo{Nodes: []*MongoNode{router}}
	m.connect(t)
	return m
}

func (m *Mongo) connect(t T) {
	t.Helper()
	m.Nodes[0].WaitForLog(t, "Waiting for connections")
	client, err := mongo.Connect(options.Client().ApplyURI(m.LoginURI()).SetServerSelectionTimeout(Patience).SetWriteConcern(writeconcern.Majority()))
	Must(t, err)
	m.Client = client
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = client.Disconnect(ctx)
	})
}

// Hosts returns the addresses of the nodes, separated by commas.
func (m *Mongo) Hosts() string {
	var addrs []string
	for _, node := range m.Nodes {
		addrs = append(addrs, node.Addr)
	}
	return strings.Join(addrs, ",")
}

// URI returns the connection string, without credentials.
func (m *Mongo) URI() string {
	if m.Name == "" {
		return "mongodb://" + m.Hosts() + "/"
	}
	return "mongodb://" + m.Hosts() + "/?replicaSet=" + m.Name
}

// LoginURI returns the connection string, with the superuser if logins are required.
func (m *Mongo) LoginURI() string {
	if !m.auth {
		return m.URI()
	}
	return strings.Replace(m.URI(), "://", "://"+MongoUser+":"+MongoPassword+"@", 1)
}

// NewDatabase returns a database whose name is new, and no part of another's.
func (m *Mongo) NewDatabase() *mongo.Database {
	return m.Client.Database(fmt.Sprintf("test%04d", m.databases.Add(1)))
}

// Admin runs a command, given as names and values in turn, on the admin database.
func (m *Mongo) Admin(t T, command ...any) bson.Raw {
	t.Helper()
	reply, err := m.Client.Database("admin").RunCommand(context.Background(), Doc(command...)).Raw()
	Must(t, err)
	return reply
}

// Doc returns the BSON document with the given names and values in turn.
func Doc(pairs ...any) bson.D {
	doc := bson.D{}
	for pair := range slices.Chunk(pairs, 2) {
		doc = append(doc, bson.E{Key: pair[0].(string), Value: pair[1]})
	}
	return doc
}
