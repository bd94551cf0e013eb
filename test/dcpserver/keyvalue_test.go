package dcpserver_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"testing"

	"github.com/couchbase/gocbcore/v10"

	"github.com/millrace-cdc/millrace/internal/tlsconf/tlstest"
	"github.com/millrace-cdc/millrace/test/dcpserver"
)

func TestLogins(t *testing.T) {
	for _, mechanism := range []string{"SCRAM-SHA512", "SCRAM-SHA256", "SCRAM-SHA1", "PLAIN"} {
		t.Run(mechanism, func(t *testing.T) {
			cluster := single(t, dcpserver.Options{Mechanisms: []string{mechanism}})
			login := security()
			login.AuthMechanisms = []gocbcore.AuthMechanism{gocbcore.AuthMechanism(mechanism)}
			_, err := connectKV(t, cluster.Seeds(), login)
			must(t, err)
			cluster.SetPassword("another")
			if _, err = connectKV(t, cluster.Seeds(), login); !errors.Is(err, gocbcore.ErrAuthenticationFailure) {
				t.Errorf("with the old password: %v", err)
			}
		})
	}
}

type certificateLogin struct {
	gocbcore.PasswordAuthProvider
	certificate tls.Certificate
}

func (l certificateLogin) Certificate(gocbcore.AuthCertRequest) (*tls.Certificate, error) {
	return &l.certificate, nil
}

func TestClientCertificateReplacesTheLogin(t *testing.T) {
	authority, roots := tlstest.NewAuthority(t, "authority"), x509.NewCertPool()
	roots.AddCert(authority.Cert)
	cluster := single(t, dcpserver.Options{TLS: &tls.Config{
		Certificates: []tls.Certificate{authority.Issue(t, "127.0.0.1").TLS()},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: roots,
	}})
	for name, admitted := range map[string]bool{dcpserver.Username: true, "stranger": false} {
		_, err := connectKV(t, cluster.TLSSeeds(), gocbcore.SecurityConfig{
			UseTLS: true, TLSRootCAProvider: func() *x509.CertPool { return roots },
			Auth: certificateLogin{certificate: authority.Issue(t, name).TLS()},
		})
		if admitted != (err == nil) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestKeyValueCommands(t *testing.T) {
	cluster := dcpserver.Start(t, dcpserver.Options{Nodes: 3, VBuckets: 1024})
	cluster.CreateCollection("sales.orders")
	agent, err := connectKV(t, cluster.Seeds(), security())
	must(t, err)
	cluster.Rebalance()
	key := []byte("order-1")
	get := func(done func(*gocbcore.GetResult, error)) (gocbcore.PendingOp, error) {
		return agent.Get(gocbcore.GetOptions{ScopeName: "sales", CollectionName: "orders", Key: key}, done)
	}
	_, err = await(func(done func(*gocbcore.StoreResult, error)) (gocbcore.PendingOp, error) {
		return agent.Set(gocbcore.SetOptions{ScopeName: "sales", CollectionName: "orders", Key: key, Value: []byte("{}"), Flags: 7}, done)
	})
	must(t, err)
	got, err := await(get)
	must(t, err)
	stored := cluster.Contents()[dcpserver.DocumentID{Collection: "sales.orders", Key: "order-1"}]
	if string(got.Value) != "{}" || got.Flags != 7 || uint64(got.Cas) != stored.CAS {
		t.Errorf("got %+v, and the cluster has %+v", got, stored)
	}
	_, err = await(func(done func(*gocbcore.DeleteResult, error)) (gocbcore.PendingOp, error) {
		return agent.Delete(gocbcore.DeleteOptions{ScopeName: "sales", CollectionName: "orders", Key: key}, done)
	})
	must(t, err)
	if _, err = await(get); !errors.Is(err, gocbcore.ErrDocumentNotFound) {
		t.Errorf("after the delete: %v", err)
	}
}

func TestEachCopyReportsItsOwnPersistence(t *testing.T) {
	cluster := single(t, dcpserver.Options{Nodes: 3, Replicas: 2})
	agent, err := connectKV(t, cluster.Seeds(), security())
	must(t, err)
	old := currentUUID(cluster)
	expect := func(copyIndex int, uuid, persisted, branchedAt uint64) {
		t.Helper()
		got, err := await(func(done func(*gocbcore.ObserveVbResult, error)) (gocbcore.PendingOp, error) {
			return agent.ObserveVb(gocbcore.ObserveVbOptions{VbUUID: gocbcore.VbUUID(old), ReplicaIdx: copyIndex}, done)
		})
		must(t, err)
		if uint64(got.VbUUID) != uuid || uint64(got.PersistSeqNo) != persisted || uint64(got.LastSeqNo) != branchedAt {
			t.Errorf("copy %d: %+v", copyIndex, got)
		}
	}
	cluster.HoldPersistence()
	setAll(cluster, "abc")
	cluster.PersistTo(0, 0, 1)
	cluster.PersistTo(0, 1, 2)
	expect(0, old, 1, 0)
	expect(1, old, 2, 0)
	expect(2, old, 0, 0)

	cluster.Crash(0)
	expect(0, currentUUID(cluster), 1, 1)
	expect(1, old, 2, 0)
	cluster.ReleasePersistence()
	expect(1, currentUUID(cluster), 1, 1)
}
