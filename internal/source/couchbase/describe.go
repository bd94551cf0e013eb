package couchbase

import (
	"bufio"
	"context"
	"crypto/sha512"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/couchbase/gocbcore/v10"
	"github.com/couchbase/gocbcore/v10/connstr"
	"github.com/couchbase/gocbcore/v10/memd"
	scram "github.com/couchbase/gocbcore/v10/scram"

	"github.com/millrace-cdc/millrace/plugin"
)

// bucket is what a node says about a bucket. It is asked on a connection of our
// own, since gocbcore hides the bucket's type, reports a wrong bucket as a wrong
// password, and an unreachable or untrusted node as a timeout.
type bucket struct {
	// node is the address that answered.
	node        string
	clusterUUID string
	vbuckets    int
	ephemeral   bool
	// history says that the node grants change streams. gocbcore fails if it asks in vain.
	history      bool
	capabilities []string
	manifest     gocbcore.Manifest
}

func (b *bucket) can(capability string) bool { return slices.Contains(b.capabilities, capability) }

// nextNodeAfter is how long a silent node keeps the next from being asked too.
const nextNodeAfter = time.Second

// describe asks the seed nodes, and then the others, until one answers. Its error
// is the [plugin.Faults] of a node that refused the config, or else an outage.
func (c *cluster) describe(ctx context.Context, others []string) (*bucket, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	resolved, err := connstr.Resolve(c.seeds)
	if err != nil {
		return nil, faultf(seedsKey, "a port is that of the data service, usually 11210 or with TLS 11207, and not 8091: leave it out")
	}
	var nodes []string
	for _, seed := range resolved.MemdHosts {
		nodes = append(nodes, net.JoinHostPort(strings.Trim(seed.Host, "[]"), strconv.Itoa(seed.Port)))
	}
	for _, node := range others {
		if !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}

	type answer struct {
		bucket *bucket
		err    error
	}
	answers := make(chan answer, len(nodes))
	var refusal error
	var failures []string
	for asked, answered := 0, 0; answered < len(nodes); {
		if asked < len(nodes) {
			go func(node string) {
				b, err := c.describeAt(ctx, node)
				if err != nil && !isFault(err) {
					err = fmt.Errorf("%s: %w", node, err)
				}
				answers <- answer{b, err}
			}(nodes[asked])
			asked++
		}
		select {
		case a := <-answers:
			switch answered++; {
			case a.err == nil:
				return a.bucket, nil
			case isFault(a.err):
				refusal = a.err
			default:
				failures = append(failures, a.err.Error())
			}
		case <-time.After(nextNodeAfter):
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	slices.Sort(failures)
	return nil, plugin.Outage(fmt.Errorf("cannot reach Couchbase: %s", strings.Join(failures, "; ")))
}

func (c *cluster) describeAt(ctx context.Context, node string) (*bucket, error) {
	dial := new(net.Dialer).DialContext
	if c.tls != nil {
		dial = (&tls.Dialer{Config: c.tls}).DialContext
	}
	conn, err := dial(ctx, "tcp", node)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, faultf(trustPEMKey, "the certificate of %s is not trusted (%v): give the cluster's root certificate, and name the node as its certificate does", node, untrusted.Err)
	}
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); notTLS || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return nil, fmt.Errorf("no TLS answers (%w): if that lasts, check the port, usually 11207, and %s", err, tlsKey)
	}
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	b := &bucket{node: node}
	if err = newDialogue(conn).describe(c, b); err != nil && ctx.Err() != nil {
		err = fmt.Errorf("no answer within %s", timeoutKey)
	}
	return b, err
}

// dialogue is a connection with one request at a time.
type dialogue struct {
	in   *bufio.Reader
	conn *memd.Conn
}

func newDialogue(conn net.Conn) dialogue {
	in := bufio.NewReader(conn)
	return dialogue{in, memd.NewConn(struct {
		io.Reader
		io.Writer
	}{in, conn})}
}

// status is a node's answer that is no success.
type status memd.StatusCode

func (s status) Error() string { return "the node answers: " + memd.StatusCode(s).String() }

func hasStatus(err error, codes ...memd.StatusCode) bool {
	s, ok := errors.AsType[status](err)
	return ok && slices.Contains(codes, memd.StatusCode(s))
}

func (d dialogue) ask(command memd.CmdCode, key string, value []byte) ([]byte, error) {
	return d.exchange(&memd.Packet{Magic: memd.CmdMagicReq, Command: command, Key: []byte(key), Value: value})
}

func (d dialogue) exchange(request *memd.Packet) ([]byte, error) {
	const headerSize, maxBody = 24, 32 << 20
	if err := d.conn.WritePacket(request); err != nil {
		return nil, err
	}
	header, err := d.in.Peek(headerSize)
	if err != nil {
		return nil, fmt.Errorf("the node hung up (%w): if that lasts, check the port and %s", err, tlsKey)
	}
	// The library would believe whatever lengths another protocol's bytes spell.
	size := binary.BigEndian.Uint32(header[8:])
	if memd.CmdMagic(header[0]) != memd.CmdMagicRes || size > maxBody || size < uint32(header[4])+uint32(binary.BigEndian.Uint16(header[2:])) {
		return nil, fmt.Errorf("what answers is not Couchbase's data service: check the port and %s", tlsKey)
	}
	reply, _, err := d.conn.ReadPacket()
	if err != nil {
		return nil, err
	}
	if reply.Status != memd.StatusSuccess {
		return reply.Value, status(reply.Status)
	}
	return reply.Value, nil
}

func (d dialogue) askJSON(command memd.CmdCode, into any) error {
	text, err := d.ask(command, "", nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func (d dialogue) describe(c *cluster, b *bucket) error {
	var features []byte
	for _, feature := range []memd.HelloFeature{memd.FeatureXerror, memd.FeatureSelectBucket, memd.FeatureCollections} {
		features = binary.BigEndian.AppendUint16(features, uint16(feature))
	}
	if _, err := d.ask(memd.CmdHello, userAgent, features); err != nil {
		return err
	}
	if err := d.logIn(c); hasStatus(err, memd.StatusAuthError) {
		return faultf(passwordKey, "the cluster refuses user %q with this password: check both", c.login.user)
	} else if err != nil {
		return err
	}
	if _, err := d.ask(memd.CmdSelectBucket, c.bucket, nil); hasStatus(err, memd.StatusKeyNotFound, memd.StatusAccessError) {
		return faultf(bucketKey, "there is no bucket %q that this user may read: check its name, and that the user has the role Data DCP Reader on it", c.bucket)
	} else if err != nil {
		return err
	}

	var config struct {
		ClusterUUID, BucketType string
		BucketCapabilities      []string
		VBucketServerMap        struct{ VBucketMap [][]int }
		NodesExt                []struct{ AlternateAddresses map[string]json.RawMessage }
	}
	if err := d.askJSON(memd.CmdGetClusterConfig, &config); err != nil {
		return err
	}
	offered := c.network == "" || c.network == "auto" || c.network == "default"
	for _, node := range config.NodesExt {
		offered = offered || node.AlternateAddresses[c.network] != nil
	}
	if !offered {
		return faultf(networkKey, "no node has an alternate address on network %q: give the nodes such addresses, or use auto", c.network)
	}
	b.clusterUUID, b.capabilities, b.vbuckets = config.ClusterUUID, config.BucketCapabilities, len(config.VBucketServerMap.VBucketMap)
	// Servers from before the type was given have views on every bucket that persists.
	b.ephemeral = config.BucketType == "ephemeral" || config.BucketType == "" && !b.can("couchapi")
	if b.vbuckets == 0 {
		return fmt.Errorf("bucket %q has no vBuckets: it is still being made, or is a Memcached bucket, which has no DCP", c.bucket)
	}
	if !b.can("collections") {
		b.manifest.Scopes = []gocbcore.ManifestScope{{Name: "_default", Collections: []gocbcore.ManifestCollection{{Name: "_default"}}}}
	} else if err := d.askJSON(memd.CmdCollectionsGetManifest, &b.manifest); err != nil {
		return err
	}
	return d.tryDCP(c, b)
}

func (d dialogue) tryDCP(c *cluster, b *bucket) error {
	_, err := d.exchange(&memd.Packet{
		Magic: memd.CmdMagicReq, Command: memd.CmdDcpOpenConnection, Key: []byte(connectionName("check")),
		Extras: binary.BigEndian.AppendUint64(nil, uint64(memd.DcpOpenFlagProducer)),
	})
	if hasStatus(err, memd.StatusAccessError) {
		return faultf(userKey, "the user may not stream bucket %q: give it the role Data DCP Reader", c.bucket)
	} else if err != nil {
		return err
	}
	_, err = d.ask(memd.CmdDcpControl, "change_streams", []byte("true"))
	b.history = err == nil
	if _, refused := errors.AsType[status](err); refused {
		return nil
	}
	return err
}

// logIn picks the mechanism as gocbcore does: a password itself only ever travels in TLS.
func (d dialogue) logIn(c *cluster) error {
	user, password := c.login.user, c.login.password.Reveal()
	if c.login.certificate != nil {
		return nil
	}
	if c.tls != nil {
		_, err := d.ask(memd.CmdSASLAuth, string(gocbcore.PlainAuthMechanism), []byte("\x00"+user+"\x00"+password))
		return err
	}
	client := scram.NewClient(sha512.New, user, password)
	client.Step(nil)
	for _, command := range []memd.CmdCode{memd.CmdSASLAuth, memd.CmdSASLStep} {
		reply, err := d.ask(command, string(gocbcore.ScramSha512AuthMechanism), client.Out())
		if err != nil && !hasStatus(err, memd.StatusAuthContinue) {
			return err
		}
		if client.Step(reply); client.Err() != nil {
			return client.Err()
		}
	}
	return nil
}
