package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/millrace-cdc/millrace/plugin"
)

// EmbeddedClusterID is that of the broker in dev and demo.
const EmbeddedClusterID = "millrace-embedded"

// ErrEmbedded refuses transactions on that broker.
var ErrEmbedded = plugin.Fatal(errors.New("exactly-once needs a real Kafka, as the embedded broker can lose transactions in a crash: use one, or deliver at least once"))

// ClusterID asks the brokers which cluster they are.
func (c *Client) ClusterID(ctx context.Context) (string, error) {
	metadata, err := kadm.NewClient(c.Client).BrokerMetadata(ctx)
	return metadata.Cluster, err
}
