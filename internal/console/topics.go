package console

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/internal/ksql/engine"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
)

const pageRecords = 50

// storageTopic matches the usual names of other Connect clusters' topics, and of schema histories.
var storageTopic = regexp.MustCompile(`(?i)connect.*[-_.](configs?|offsets?|status(es)?)$|^(db|schema[-_.]?)history|^schema[-_.]changes`)

// hiddenTopics returns a test for the topics that may hold secrets.
func (c *console) hiddenTopics() func(topic string) bool {
	private := map[string]bool{}
	if cluster := c.Worker.Spec.Cluster; cluster != nil {
		private[cluster.Configs.Name], private[cluster.Offsets.Name], private[cluster.Statuses.Name] = true, true, true
	}
	for _, name := range c.Worker.Names() {
		for _, topic := range c.Worker.Wiring(name).Private {
			private[topic] = true
		}
	}
	return func(topic string) bool {
		return private[topic] || engine.IsInternalTopic(topic) || storageTopic.MatchString(topic)
	}
}

func errHidden(topic string) error {
	return refusal{http.StatusForbidden, fmt.Errorf("topic %s is internal and may hold secrets, so the console does not show it", topic)}
}

func (c *console) topics(r *http.Request) (any, error) {
	hidden := c.hiddenTopics()
	return c.Worker.TopicSizes(r.Context(), func(topic string) bool { return !hidden(topic) })
}

type page struct {
	Records []record `json:"records"`
	// Older is the parameter "before" of the next page, if there is one.
	Older string `json:"older,omitempty"`
}

func (c *console) records(r *http.Request) (any, error) {
	topic := r.URL.Query().Get("topic")
	before, err := parseBookmark(r.URL.Query().Get("before"))
	if err = errors.Join(err, spec.CheckTopic(topic)); err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	if c.hiddenTopics()(topic) {
		return nil, errHidden(topic)
	}
	found, older, err := c.Worker.Newest(r.Context(), topic, before, pageRecords)
	if err != nil {
		return nil, err
	}
	p, d := page{Records: []record{}, Older: bookmarkText(older)}, c.newDecoder(topic)
	for i := range found {
		if isConnectConfig(&found[i]) {
			return nil, errHidden(topic)
		}
		p.Records = append(p.Records, d.record(r.Context(), &found[i]))
	}
	return p, nil
}

// parseBookmark reads such as "0:120,1:98". Empty text is nil.
func parseBookmark(text string) (pipeline.Bookmark, error) {
	if text == "" {
		return nil, nil
	}
	bookmark := pipeline.Bookmark{}
	for place := range strings.SplitSeq(text, ",") {
		left, right, _ := strings.Cut(place, ":")
		partition, partitionErr := strconv.ParseUint(left, 10, 31)
		offset, offsetErr := strconv.ParseUint(right, 10, 63)
		if partitionErr != nil || offsetErr != nil {
			return nil, fmt.Errorf("%.50q is no place in a topic: write partition:offset, such as 0:120", place)
		}
		bookmark[int32(partition)] = int64(offset)
	}
	return bookmark, nil
}

func bookmarkText(bookmark pipeline.Bookmark) string {
	var places []string
	for _, partition := range slices.Sorted(maps.Keys(bookmark)) {
		places = append(places, fmt.Sprintf("%d:%d", partition, bookmark[partition]))
	}
	return strings.Join(places, ",")
}
