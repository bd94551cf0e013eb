package server

import (
	"cmp"
	"net/http"
	"time"
)

// writePatience is how long a client may leave a write unread before it is cut off, and its query with it.
const writePatience = 5 * time.Minute

// stream is a response that is sent as it is made.
type stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
	// framed sends each item in an HTTP/2 frame of its own, since clients parse each chunk that they get as one item.
	framed bool
	buffer []byte
	// err is set once the client has gone.
	err error
}

func startStream(w http.ResponseWriter, r *http.Request, media string) *stream {
	w.Header().Set("Content-Type", media)
	w.WriteHeader(http.StatusOK)
	return &stream{w: w, control: http.NewResponseController(w), framed: r.ProtoMajor == 2}
}

// send writes each item between before and after, and flushes.
func (s *stream) send(before, after string, items ...[]byte) {
	s.err = cmp.Or(s.err, s.control.SetWriteDeadline(time.Now().Add(writePatience)))
	for i := 0; i < len(items) && s.err == nil; i++ {
		s.buffer = append(append(append(s.buffer[:0], before...), items[i]...), after...)
		if _, s.err = s.w.Write(s.buffer); s.err == nil && (s.framed || i == len(items)-1) {
			s.err = s.control.Flush()
		}
	}
	s.err = cmp.Or(s.err, s.control.SetWriteDeadline(time.Time{}))
}
