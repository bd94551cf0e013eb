package mongodb

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// Connection says how to reach a deployment.
type Connection struct {
	URI URI
	// Options are the driver's settings from the connector's options, or nil. The URI's win over them.
	Options *options.ClientOptions
	// Login, if set, replaces the URI's user.
	Login *options.Credential
	// LoginKey is the option to blame for a refused login or a missing right, if not the URI's.
	LoginKey string
	// TLS, if set, turns TLS on. Certificate files that the URI names win over its stores.
	TLS *tls.Config
}

func (c *Connection) loginKey() string { return cmp.Or(c.LoginKey, c.URI.key) }

// Client is a connection to a replica set or a sharded cluster.
type Client struct {
	// ReplicaSet is the set's name, or "" for a sharded cluster.
	ReplicaSet string

	conn     *Connection
	mongo    *mongo.Client
	readPref *readpref.ReadPref
}

// Connect logs in, and checks that the deployment can have change streams.
func (c *Connection) Connect(ctx context.Context) (*Client, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	settings, err := c.settings()
	if err != nil {
		return nil, err
	}
	watch := &discovery{uri: c.URI, direct: settings.Direct != nil && *settings.Direct, giveUp: giveUp, unresolved: map[string]bool{}}
	settings.SetServerMonitor(&event.ServerMonitor{ServerDescriptionChanged: watch.described, ServerHeartbeatFailed: watch.failed})
	driver, err := mongo.Connect(settings)
	if err != nil {
		return nil, problemf(c.URI.key, "cannot be used: %v", err)
	}
	client := &Client{conn: c, mongo: driver, readPref: cmp.Or(settings.ReadPreference, readpref.Primary())}
	hello, err := client.hello(ctx)
	if _, hopeless := errors.AsType[*problem](context.Cause(ctx)); hopeless {
		err = context.Cause(ctx)
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	client.ReplicaSet, _ = hello.Lookup("setName").StringValueOK()
	return client, nil
}

func (c *Connection) settings() (*options.ClientOptions, error) {
	fromURI := options.Client().ApplyURI(c.URI.text.Reveal())
	if err := fromURI.Validate(); err != nil {
		if _, ok := errors.AsType[*net.DNSError](err); ok {
			return nil, plugin.Outage(fmt.Errorf("looking up MongoDB's servers: %w", err))
		}
		return nil, problemf(c.URI.key, "the connection string cannot be used: %v", err)
	}
	// Any other read could see a write that is later rolled back.
	settings := options.MergeClientOptions(options.Client().SetAppName("millrace"), c.Options, fromURI).SetReadConcern(readconcern.Majority())
	if c.Login != nil {
		settings.SetAuth(*c.Login)
	}
	if own := settings.TLSConfig; c.TLS != nil && (own == nil || own.RootCAs == nil && !own.InsecureSkipVerify) {
		settings.SetTLSConfig(c.TLS.Clone())
		if own != nil && len(own.Certificates) > 0 {
			settings.TLSConfig.Certificates = own.Certificates
		}
	} else if c.TLS != nil && len(own.Certificates) == 0 {
		own.Certificates = c.TLS.Certificates
	}
	return settings, nil
}

// Close ends the connections.
func (c *Client) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	go func() {
		defer cancel()
		_ = c.mongo.Disconnect(ctx) // The server times out what is left.
	}()
	<-ctx.Done() // Whatever its context says, Disconnect may wait out a heartbeat that has just begun.
}

// closeTimeout bounds a farewell to a server that may be gone.
const closeTimeout = time.Second

func (c *Client) command(ctx context.Context, name string) (bson.Raw, error) {
	reply, err := c.mongo.Database("admin").RunCommand(ctx, bson.D{{Key: name, Value: 1}}, options.RunCmd().SetReadPreference(c.readPref)).Raw()
	return reply, c.conn.explain(err, "running "+name+" on", Namespace{})
}

func (c *Client) hello(ctx context.Context) (bson.Raw, error) { return c.command(ctx, "hello") }

// clusterTime returns a time that is no older than anything this client has read.
func (c *Client) clusterTime(ctx context.Context) (now bson.Timestamp, err error) {
	hello, err := c.hello(ctx)
	now.T, now.I, _ = hello.Lookup("$clusterTime", "clusterTime").TimestampOK()
	return now, err
}

// Shards returns the names of a sharded cluster's shards.
func (c *Client) Shards(ctx context.Context) (names []string, err error) {
	reply, err := c.command(ctx, "listShards")
	for shard := bsonjson.Members(field(reply, "shards").Value); shard.Next(); {
		names = append(names, string(text(field(shard.Value.Value, "_id"))))
	}
	return names, err
}

// discovery gives up on a connection as soon as the servers' answers show that
// waiting is useless. The driver would wait out its timeout, and not say why.
type discovery struct {
	uri    URI
	direct bool
	giveUp func(error)

	mu         sync.Mutex
	members    []string
	unresolved map[string]bool
}

const wireVersion44 = 9

func (d *discovery) described(e *event.ServerDescriptionChangedEvent) {
	switch server := e.NewDescription; {
	case server.MaxWireVersion == 0:
	case server.MaxWireVersion < wireVersion44:
		d.giveUp(problemf(d.uri.key, "the server at %s is older than MongoDB 4.4, the oldest that is supported: upgrade it", e.Address))
	case server.Kind == "Standalone":
		d.giveUp(problemf(d.uri.key, "the server at %s is a standalone, which has no change streams: start it with --replSet rs0, and run rs.initiate() once", e.Address))
	case server.SetName != "" && d.uri.ReplicaSet != "" && server.SetName != d.uri.ReplicaSet:
		d.giveUp(problemf(d.uri.key, "the server at %s belongs to replica set %s, not %s: correct replicaSet in the connection string", e.Address, server.SetName, d.uri.ReplicaSet))
	case !d.direct:
		d.mu.Lock()
		defer d.mu.Unlock()
		d.members = slices.Concat(server.Hosts, server.Passives)
		d.checkNames()
	}
}

func (d *discovery) failed(e *event.ServerHeartbeatFailedEvent) {
	if lookup, ok := errors.AsType[*net.DNSError](e.Failure); ok {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.unresolved[strings.ToLower(lookup.Name)] = true
		d.checkNames()
	}
}

func (d *discovery) checkNames() {
	mayResolve := func(member string) bool {
		host, _, _ := net.SplitHostPort(member)
		return !d.unresolved[strings.ToLower(host)]
	}
	if len(d.members) > 0 && !slices.ContainsFunc(d.members, mayResolve) {
		d.giveUp(problemf(d.uri.key, "the replica set calls its members %s, and no such name resolves from here: make the names resolve, or add directConnection=true to the connection string",
			strings.Join(d.members, ", ")))
	}
}
