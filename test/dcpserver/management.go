package dcpserver

import (
	"io"
	"log"
	"net/http"
	"slices"
	"time"
)

// managementServer answers on the port that every cluster map must name.
// Clients turn to it for the map when the key-value port refuses them, and a
// test that also runs on a real server makes its collections there.
func (c *Cluster) managementServer(n *node) *http.Server {
	routes := http.NewServeMux()
	route := func(pattern string, handle func(*http.Request) []byte) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if status := c.admit(n, r); status != http.StatusOK {
				w.WriteHeader(status)
				return
			}
			_, _ = w.Write(handle(r))
		})
	}
	route("GET /pools/default/{form}/{bucket}", func(*http.Request) []byte {
		defer c.lock()()
		// Four newlines end each map of the streaming form.
		return slices.Concat(c.bucketMap(n), []byte("\n\n\n\n"))
	})
	route("POST /pools/default/buckets/{bucket}/scopes", func(r *http.Request) []byte {
		name := r.FormValue("name")
		defer c.lock()()
		c.ensureScope(name)
		return nil
	})
	route("DELETE /pools/default/buckets/{bucket}/scopes/{scope}", func(r *http.Request) []byte {
		c.DropScope(r.PathValue("scope"))
		return nil
	})
	route("POST /pools/default/buckets/{bucket}/scopes/{scope}/collections", func(r *http.Request) []byte {
		c.CreateCollection(r.PathValue("scope") + "." + r.FormValue("name"))
		return nil
	})
	return &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
}

func (c *Cluster) admit(n *node, r *http.Request) (status int) {
	defer c.lock()()
	user, password, _ := r.BasicAuth()
	switch {
	case n.down:
		return http.StatusServiceUnavailable
	case !c.login.accepts(user, password) && !certified(r.TLS):
		return http.StatusUnauthorized
	case r.PathValue("bucket") != c.options.Bucket:
		return http.StatusNotFound
	}
	return http.StatusOK
}
