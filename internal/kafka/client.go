package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Client is a franz-go client that can say why it is not getting through.
type Client struct {
	*kgo.Client
	health *health
}

// NewClient makes a client, which connects when first used. The extra options win over the settings.
func (s *Settings) NewClient(log *slog.Logger, extra ...kgo.Opt) (*Client, error) {
	c := &Client{health: newHealth(s)}
	own := []kgo.Opt{
		kgo.WithLogger(debugLog{log}),
		kgo.WithHooks(c.health),
		kgo.ProducerOnDataLossDetected(func(topic string, partition int32) {
			log.Error("Kafka no longer has records that it acknowledged; check the topic's min.insync.replicas and unclean.leader.election.enable",
				"topic", topic, "partition", partition)
		}),
	}
	if s.fetch != nil {
		own = append(own, kgo.WithHooks(newFetchSizer(*s.fetch)))
	}
	var err error
	if c.Client, err = kgo.NewClient(slices.Concat(s.options, own, extra)...); err != nil {
		return nil, fmt.Errorf("Kafka client settings: %w", err) //nolint:staticcheck // a proper noun
	}
	return c, nil
}

// Trouble returns nil while the client is healthy, and otherwise an outage that
// says in one line which broker fails, why, and the likely fix. It names a dead
// broker even if the others carry the work, so ask only when work is stuck.
func (c *Client) Trouble() error { return c.health.trouble() }

// Check tries each known broker once, until one answers. Its error is as [Client.Explain] gives it.
func (c *Client) Check(ctx context.Context) error { return c.Explain(c.Ping(ctx)) }

// Explain is [Classify], except that a bare failure to connect or log in gives way to the words of [Client.Trouble].
func (c *Client) Explain(err error) error {
	if err != nil && !isRefusal(err) {
		if trouble := c.Trouble(); trouble != nil {
			return trouble
		}
	}
	return Classify(err)
}

// debugLog shows franz-go's log only at debug level. In an outage it warns
// several times a second about what Trouble says once.
type debugLog struct{ log *slog.Logger }

func (l debugLog) Level() kgo.LogLevel {
	if l.log.Enabled(context.Background(), slog.LevelDebug) {
		return kgo.LogLevelInfo
	}
	return kgo.LogLevelNone
}

func (l debugLog) Log(_ kgo.LogLevel, message string, pairs ...any) {
	l.log.Debug("Kafka client: "+message, pairs...)
}
