package server

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/worker/health"
)

// maxUnacknowledged is how many rows of one request may be on their way to Kafka.
const maxUnacknowledged = 1024

// insertsStream reads a line that names a stream and then a row on each line, and acknowledges each once Kafka has it.
// The first row that fails ends the response.
func (s *server) insertsStream(w http.ResponseWriter, r *http.Request) error {
	if r.ProtoMajor != 2 {
		return entity.Errorf(entity.HTTP2Only, "this endpoint is only available over HTTP/2: with curl, add --http2-prior-knowledge")
	}
	body := bufio.NewScanner(r.Body)
	body.Buffer(nil, maxBodyBytes)
	var request struct {
		entity.Request
		Target string `json:"target"`
	}
	if err := decode(nextLine(body), &request); err != nil || request.Target == "" {
		return entity.Errorf(entity.BadRequest, `the first line must name the stream, as in {"target":"ORDERS"}`)
	}
	if _, err := s.session(request.Request); err != nil {
		return err
	}
	liftDeadlines(w)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	inserter, err := s.engine.Inserter(ctx, request.Target)
	if err != nil {
		return err
	}
	defer inserter.Close()

	pending := make(chan func() error, maxUnacknowledged)
	var reading sync.WaitGroup
	reading.Go(func() {
		defer close(pending)
		if err := health.Guard(func() error { return insertLines(ctx, body, inserter, pending) }); err != nil {
			_ = enqueue(ctx, pending, func() error { return err }) // it fails only once the response has ended
		}
	})
	s.acknowledge(w, r, pending)
	cancel()
	_ = http.NewResponseController(w).SetReadDeadline(time.Unix(1, 0)) // ends a read that waits for the client
	reading.Wait()
	return nil
}

// nextLine returns the next line that is not blank, or nil if there is none.
func nextLine(body *bufio.Scanner) []byte {
	for body.Scan() {
		if line := bytes.TrimSpace(body.Bytes()); len(line) > 0 {
			return line
		}
	}
	return nil
}

func insertLines(ctx context.Context, body *bufio.Scanner, inserter *engine.Inserter, pending chan<- func() error) error {
	for line := nextLine(body); line != nil; line = nextLine(body) {
		stored, err := inserter.Insert(ctx, line)
		if err == nil {
			err = enqueue(ctx, pending, stored)
		}
		if err != nil {
			return err
		}
	}
	if errors.Is(body.Err(), bufio.ErrTooLong) {
		return entity.Errorf(entity.TooLarge, "the row is larger than the limit of %d bytes", maxBodyBytes)
	}
	return body.Err()
}

func enqueue(ctx context.Context, pending chan<- func() error, stored func() error) error {
	select {
	case pending <- stored:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *server) acknowledge(w http.ResponseWriter, r *http.Request, pending <-chan func() error) {
	media := negotiate(r, entity.MediaDelimited, entity.MediaJSON)
	opening, between, after, closing := "", "", "\n", ""
	if media == entity.MediaJSON {
		opening, between, after, closing = "[", ",", "", "]"
	}
	out := startStream(w, r, media)
	out.send("", "", []byte(opening))
	defer out.send("", "", []byte(closing))
	for sequence, before := 0, ""; out.err == nil; sequence, before = sequence+1, between {
		var err error
		select {
		case stored, more := <-pending:
			if !more {
				return
			}
			err = stored()
		case <-r.Context().Done():
			err = r.Context().Err()
		}
		if err != nil {
			failure := s.explain(r.Context(), err)
			out.send(before, after, encode(object{"status": "error", "seq": sequence, "@type": failure.Tag, "error_code": failure.Code, "message": failure.Message}))
			return
		}
		out.send(before, after, fmt.Appendf(nil, `{"status":"ok","seq":%d}`, sequence))
	}
}
