// Package couchbase is the Couchbase source connector: it follows a bucket over DCP.
//
// A task keeps one stream open for each of its vBuckets. gocbcore's callbacks put
// the streams' events in an inbox, and one goroutine does the rest: it holds each
// event at a gate until every copy of the vBucket has persisted its snapshot, then
// publishes it and moves the vBucket's position. So a position never lies in
// history that a failover can take back, and a stream that ends is simply opened
// again at its position, without what was held.
package couchbase

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/source/couchbase/handler"
	"github.com/millrace-cdc/millrace/plugin"
)

// Types returns the connector and its transforms. A config may name any handler
// or filter among extra, beside the bundled ones.
func Types(extra ...plugin.Plugin) []plugin.Plugin {
	return append(handler.Transforms(), Type(extra...))
}

// Type returns the connector alone.
func Type(extra ...plugin.Plugin) plugin.SourceType {
	plugins := slices.Concat(extra, handler.Types())
	return plugin.SourceType{
		Info: plugin.Info{
			Class: "com.couchbase.connect.kafka.CouchbaseSourceConnector",
			Doc:   "Streams the changes of a Couchbase bucket over DCP. It publishes a change once every copy has persisted it.",
		},
		TaskClass: "com.couchbase.connect.kafka.CouchbaseSourceTask",
		New:       func(o *plugin.Options) plugin.Source { return declare(o, plugins) },
	}
}

// Check implements plugin.Source.
func (s *source) Check(ctx context.Context) (plugin.Faults, error) {
	b, err := s.cluster.describe(ctx, nil)
	if err == nil {
		_, err = s.streamFilter(b)
	}
	if faults, ok := errors.AsType[plugin.Faults](err); ok {
		return faults, nil
	}
	return nil, err
}

const partitionsKey = "couchbase.partitions"

// Plan implements plugin.Source.
func (s *source) Plan(ctx context.Context, maxTasks int, assign func([]plugin.TaskConfig)) error {
	b, err := s.cluster.describe(ctx, nil)
	if err != nil {
		return err
	}
	tasks := make([]plugin.TaskConfig, min(maxTasks, b.vbuckets))
	first := 0
	for i := range tasks {
		size := b.vbuckets / len(tasks)
		if i < b.vbuckets%len(tasks) {
			size++
		}
		tasks[i] = plugin.TaskConfig{
			partitionsKey:             formatRange(first, first+size-1),
			"couchbase.maybe.task.id": fmt.Sprint("maybe-", i),
			"couchbase.cluster.uuid":  b.clusterUUID,
		}
		first += size
	}
	assign(tasks)
	return nil
}

// formatRange writes vBuckets as Java's PartitionSet does.
func formatRange(first, last int) string {
	switch last - first {
	case 0:
		return strconv.Itoa(first)
	case 1:
		return fmt.Sprint(first, ";", last)
	default:
		return fmt.Sprint(first, "..", last)
	}
}

func parseRanges(text string, vbuckets int) (ids []uint16, err error) {
	for item := range strings.SplitSeq(text, ";") {
		bounds := strings.SplitN(item, "..", 2)
		first, firstErr := strconv.ParseUint(bounds[0], 10, 16)
		last, lastErr := strconv.ParseUint(bounds[len(bounds)-1], 10, 16)
		if firstErr != nil || lastErr != nil || int(last) >= vbuckets {
			return nil, fmt.Errorf("%s=%s does not fit a bucket of %d vBuckets: restart the connector", partitionsKey, text, vbuckets)
		}
		for id := first; id <= last; id++ {
			ids = append(ids, uint16(id))
		}
	}
	return ids, nil
}

// faultf returns an error that changing an option mends.
func faultf(key, format string, args ...any) error {
	var faults plugin.Faults
	faults.Add(key, format, args...)
	return faults
}

func isFault(err error) bool {
	_, ok := errors.AsType[plugin.Faults](err)
	return ok
}

// suggest ends a message about an unknown name.
func suggest(name string, known []string) string {
	if nearest := plugin.Nearest(name, known); nearest != "" {
		return "; did you mean " + nearest + "?"
	}
	const enough = 20
	return ": use one of " + strings.Join(known[:min(len(known), enough)], ", ")
}
