package rig

import (
	"math/rand/v2"
	"net"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
)

// FreePort returns a loopback port that no other user of the rig gets until t
// ends. It lies below the range of outgoing connections, so it stays free
// while a server restarts.
func FreePort(t T) int {
	t.Helper()
	for range 1000 {
		port := 20000 + rand.N(2000)
		claim := flock.New(filepath.Join(cacheDir(t, "ports"), strconv.Itoa(port)))
		claimed, err := claim.TryLock()
		Must(t, err)
		if !claimed {
			continue
		}
		if l, err := net.Listen("tcp", loopback(port)); err == nil {
			Must(t, l.Close())
			t.Cleanup(func() { _ = claim.Unlock() })
			return port
		}
		Must(t, claim.Unlock())
	}
	t.Fatalf("found no free port")
	return 0
}

// FreeAddr returns "127.0.0.1:port" for a [FreePort].
func FreeAddr(t T) string {
	t.Helper()
	return loopback(FreePort(t))
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
