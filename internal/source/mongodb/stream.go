package mongodb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace-cdc/millrace/internal/source/mongodb/bsonjson"
	"github.com/millrace-cdc/millrace/plugin"
)

// Stream describes a change stream.
type Stream struct {
	Scope Namespace
	// Wider, if set, takes over when the stored token is of an event that Scope or Pipeline leave out.
	// The server resumes only after an event that it would send again.
	Wider *Stream
	// Pipeline follows the $changeStream stage.
	Pipeline []bson.D
	// FullDocument and FullDocumentBeforeChange are the server's words, such as updateLookup, or "".
	FullDocument, FullDocumentBeforeChange string
	ShowExpandedEvents                     bool
	Collation                              *options.Collation
	// FetchSize is the number of events in a reply; 0 adapts it to their size.
	FetchSize int
	// MaxAwait is how long the server waits for an event before it reports none; 0 is a second.
	MaxAwait time.Duration
}

// page is the whole events of one reply.
type page struct {
	events []bson.Raw
	// token resumes after them, under either Java connector too. It is nil until the server has given one.
	token bson.Raw
}

// follower reads a change stream. It joins split events and goes on after an invalidation.
type follower struct {
	client *Client
	stream Stream
	cursor *cursor
	// at is the position after the last page.
	at Position
	// invalidated is the token that ended the previous cursor. Only startAfter takes it, so it is never stored.
	invalidated bson.Raw
	// splitBecause is the error that made the follower ask for large events in fragments, and splits that the server has not refused.
	splitBecause error
	splits       bool
	fragments    []bson.Raw
}

// open asks for no event yet, so that the first token is the stream's start.
func (f *follower) open(ctx context.Context) (err error) {
	var spec bson.D
	add := func(wanted bool, name string, value any) {
		if wanted {
			spec = append(spec, bson.E{Key: name, Value: value})
		}
	}
	s, after := f.stream, f.at.Token
	if f.invalidated != nil {
		after = f.invalidated
	}
	add(s.Scope.Database == "", "allChangesForCluster", true)
	add(s.FullDocument != "", "fullDocument", s.FullDocument)
	add(s.FullDocumentBeforeChange != "", "fullDocumentBeforeChange", s.FullDocumentBeforeChange)
	add(s.ShowExpandedEvents, "showExpandedEvents", true)
	add(after != nil, "startAfter", after)
	add(after == nil && !f.at.Time.IsZero(), "startAtOperationTime", f.at.Time)
	pipeline := slices.Concat([]bson.D{Stage("$changeStream", append(bson.D{}, spec...))}, s.Pipeline)
	if f.splits {
		pipeline = append(pipeline, Stage(splitStage, bson.D{}))
	}
	settings := options.Aggregate().SetBatchSize(0).SetCollation(s.Collation)
	if s.MaxAwait > 0 {
		settings.SetMaxAwaitTime(s.MaxAwait)
	}
	f.fragments = nil
	f.cursor, err = f.client.aggregate(ctx, s.Scope, pipeline, settings, s.FetchSize)
	return err
}

const splitStage = "$changeStreamSplitLargeEvent"

func (f *follower) close(ctx context.Context) {
	if f.cursor != nil {
		f.cursor.close(ctx)
		f.cursor = nil
	}
}

// next waits for the next page, which may hold no event.
func (f *follower) next(ctx context.Context) (page, error) {
	for {
		p, err := f.read(ctx)
		if err == nil {
			return p, nil
		}
		f.close(ctx)
		if err = f.adapt(err); err != nil {
			return page{}, err
		}
	}
}

func (f *follower) read(ctx context.Context) (page, error) {
	if f.cursor == nil {
		if err := f.open(ctx); err != nil {
			return page{}, err
		}
	}
	previous := f.cursor.pages.PostBatchResumeToken()
	events, err := f.cursor.next(ctx)
	if err != nil {
		return page{}, err
	}
	if events, err = f.join(events); err != nil {
		return page{}, err
	}
	token, ended := bson.Raw(bytes.Clone(f.cursor.pages.PostBatchResumeToken())), f.cursor.ended()
	if ended {
		f.close(ctx)
		if seen := invalidation(events); seen != nil {
			token = seen
		} else if bytes.Equal(token, previous) {
			if token, err = f.findInvalidation(ctx); err != nil {
				return page{}, err
			}
		}
		f.invalidated = token
		events = slices.DeleteFunc(events, func(event bson.Raw) bool { return bytes.Equal(tokenOfEvent(event), token) })
	}
	switch {
	case token != nil && len(f.fragments) == 0 && !bytes.Equal(token, f.invalidated):
		f.at.Token, f.invalidated = token, nil
	case len(events) > 0:
		if f.at.Token = tokenOfEvent(events[len(events)-1]); !ended {
			f.invalidated = nil
		}
	}
	return page{events, f.at.Token}, nil
}

// invalidation returns the token of the event that ends a stream, if events end with it.
func invalidation(events []bson.Raw) bson.Raw {
	if n := len(events); n > 0 && isOperation(events[n-1], "invalidate") {
		return tokenOfEvent(events[n-1])
	}
	return nil
}

// findInvalidation reads on without the pipeline, which hid that event. Older servers then give no token for it.
func (f *follower) findInvalidation(ctx context.Context) (bson.Raw, error) {
	bare := follower{client: f.client, at: f.at, invalidated: f.invalidated, stream: Stream{
		Scope: f.stream.Scope, ShowExpandedEvents: f.stream.ShowExpandedEvents, Pipeline: []bson.D{Stage("$project", Stage("operationType", 1))},
	}}
	if err := bare.open(ctx); err != nil {
		return nil, err
	}
	defer bare.close(ctx)
	for {
		events, err := bare.cursor.next(ctx)
		if token := invalidation(events); token != nil || err != nil {
			return token, err
		}
		if bare.cursor.ended() {
			return nil, errors.New("the server closed the change stream")
		}
	}
}

// adapt changes the stream so that opening it again may get past err, or else explains err.
func (f *follower) adapt(err error) error {
	code, _ := refusal(err)
	if code == codeUnknownStage && f.splits {
		err, f.splits = f.splitBecause, false
		code, _ = refusal(err)
	}
	notFound := code == codeChangeStreamFatal || code == codeInvalidResumeToken
	switch {
	case errors.Is(err, errMidEvent):
		f.at = Position{Time: f.at.ClusterTime()}
	case (notFound || code == codeTooLarge) && f.splitBecause == nil:
		// The token of a fragment, too, is found only by a stream that splits. That needs no more rights, so it is tried first.
		f.splitBecause, f.splits = err, true
	case notFound && f.stream.Wider != nil:
		f.stream = *f.stream.Wider
	case notFound && len(f.stream.Pipeline) > 0:
		// The server has one code for both causes, and its message may quote a document.
		return plugin.Fatal(fmt.Errorf("MongoDB cannot go on with the change stream after %s (error %d): a pipeline must leave each event's _id as it is, and pass the event at the stored position. "+
			"Correct it, or restore the former one until the offset has moved on. To go on without the changes since then, %s", f.when(), code, ResetOffsets))
	case code == codeTooLarge:
		return plugin.Fatal(fmt.Errorf("a change after %s is over MongoDB's limit of 16 MB, and the server cannot split it: upgrade to MongoDB 6.0.9 or later, or capture it without full documents and pre-images", f.when()))
	case code == codeHistoryLost:
		return plugin.Fatal(fmt.Errorf("%w: the oplog no longer reaches back to the stored position, %s, so the changes since then are lost", ErrHistoryLost, f.when()))
	case notFound:
		return plugin.Fatal(fmt.Errorf("%w after %s: %w", ErrHistoryLost, f.when(), err))
	default:
		return f.client.conn.explain(err, "watching", f.stream.Scope)
	}
	return nil
}

func (f *follower) when() string { return wallClock(f.at.ClusterTime()).Format(time.RFC3339) }

// errMidEvent says that the stored token is of a fragment before the last, as Java may leave it.
var errMidEvent = errors.New("the stream began within a split event")

// join replaces the fragments of split events by whole events, and keeps those of an unfinished one.
func (f *follower) join(events []bson.Raw) ([]bson.Raw, error) {
	if !f.splits {
		return events, nil
	}
	whole := events[:0]
	for _, event := range events {
		split, isFragment := field(event, "splitEvent").DocumentOK()
		if !isFragment {
			whole = append(whole, event)
			continue
		}
		f.fragments = append(f.fragments, event)
		switch number := split.Lookup("fragment").AsInt64(); {
		case number != int64(len(f.fragments)):
			return nil, errMidEvent
		case number == split.Lookup("of").AsInt64():
			whole, f.fragments = append(whole, merge(f.fragments)), nil
		}
	}
	return whole, nil
}

// merge makes one event of fragments, under the token of the last.
func merge(fragments []bson.Raw) bson.Raw {
	event := bsoncore.NewDocumentBuilder().AppendDocument("_id", tokenOfEvent(fragments[len(fragments)-1]))
	for _, fragment := range fragments {
		for m := bsonjson.Members(fragment); m.Next(); {
			if name := string(m.Name); name != "_id" && name != "splitEvent" {
				event.AppendValue(name, bsoncore.Value{Type: bsoncore.Type(m.Value.Type), Data: m.Value.Value})
			}
		}
	}
	return bson.Raw(event.Build())
}

// tokenOfEvent returns a copy, which does not keep the whole reply alive.
func tokenOfEvent(event bson.Raw) bson.Raw { return bytes.Clone(field(event, "_id").Value) }

func isOperation(event bson.Raw, name string) bool {
	return string(text(field(event, "operationType"))) == name
}

// Probe opens a stream without reading it, and returns the token of the present moment.
func (c *Client) Probe(ctx context.Context, stream Stream) (bson.Raw, error) {
	f := follower{client: c, stream: stream}
	defer f.close(ctx)
	p, err := f.next(ctx)
	if err == nil && p.token == nil {
		err = plugin.Fatal(errors.New("the server opened a change stream without a resume token, so it is not MongoDB 4.4 or later"))
	}
	return p.token, err
}
