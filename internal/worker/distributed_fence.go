package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// A task's producer fences the earlier runs of that task. But when task configs change, work moves
// between tasks, so all of the old ones must be fenced before any new one reads its positions:
//
//  1. The holder of the connector's own unit sees new task configs, fences every id, and stores that it has.
//  2. A task waits for that, and starts its producer.
//  3. It reads the config topic to the end. If its config still stands, a later fencing comes after step 2, and stops it.
//  4. It reads its positions.
//
// A step that a frozen worker takes late can fence a rightful task, which starts again. It cannot let two commit.

const (
	fenceAtOnce = 16
	fencePoll   = 20 * time.Millisecond
	// fencePatience is how long a task waits before its status says for what.
	fencePatience = 2 * time.Second
)

var errUnfenced = errors.New("the connector's earlier tasks are not yet fenced by the worker that has the connector itself: " +
	"see the connector's status, and check that no worker has " + spec.WorkerSupportKey + "=disabled")

// transactionalID is Connect's, so that each fences the other's tasks.
func (h *distributed) transactionalID(connector string, task int) string {
	return fmt.Sprintf("%s-%s-%d", h.settings.Group, connector, task)
}

func (h *distributed) awaitsFence(c *connector, shared store.SharedConnector) bool {
	return h.settings.ExactlyOnce != spec.Disabled && c.spec.Source != nil && shared.MostTasks > 0 && !shared.Fenced
}

// runFencer keeps a loop going for as long as this worker has to fence the tasks before those of shared.
func (h *distributed) runFencer(c *connector, shared store.SharedConnector) {
	settled := shared.Planned() || State(shared.Target) == Stopped && len(shared.Tasks) == 0
	wanted := fencing{claim: c.planning, commit: shared.Commit}
	if c.planning.denied || !settled || !h.awaitsFence(c, shared) {
		c.stopFencer()
		return
	}
	if wanted.loop = c.fencing.loop; wanted == c.fencing {
		return
	}
	c.stopFencer()
	wanted.loop = health.Supervise(c.log, c.spec.Errors.MaxRetryDelay, func(ctx context.Context, _ *health.Monitor) error {
		err := c.withFreshSpec(func(s *spec.Connector, _ config.Redactor) error { return h.fence(ctx, c, s, wanted.claim, shared) })
		if err != nil { // no task can run until it succeeds, so it is never given up
			return plugin.Outage(fmt.Errorf("fencing the connector's earlier tasks: %w", err))
		}
		return nil
	})
	c.update(func() { c.fencing = wanted })
}

func (h *distributed) fence(ctx context.Context, c *connector, s *spec.Connector, held claim, shared store.SharedConnector) error {
	// A connector that has only ever had one task leaves it to that.
	if shared.MostTasks > 1 || len(shared.Tasks) == 0 {
		client, err := pipeline.Connect(ctx, s.Clients.Producer, c.log)
		if err != nil {
			return err
		}
		defer client.Close()
		all, fencing := errgroup.WithContext(ctx)
		all.SetLimit(fenceAtOnce)
		for task := range shared.MostTasks {
			all.Go(func() error {
				if err := held.lease.Check(); err != nil {
					return err
				}
				return pipeline.Ask(fencing, client, func(ctx context.Context) error {
					return fenceID(ctx, client, h.transactionalID(c.name, task), s.Clients.Producer.TransactionTimeout)
				})
			})
		}
		if err := all.Wait(); err != nil {
			return err
		}
	}
	return h.configs.PutFenced(ctx, c.name, shared)
}

// fenceID returns once no producer of the id can write, and its last transaction has ended.
func fenceID(ctx context.Context, client *kafka.Client, id string, timeout time.Duration) error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &id, int32(timeout.Milliseconds()) // no transaction follows, but brokers also give their own write that long
	for {
		response, err := request.RequestWith(ctx, client)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err == nil {
			return nil
		}
		if !errors.Is(err, kerr.ConcurrentTransactions) || routine.Pause(ctx, fencePoll) != nil {
			return fmt.Errorf("transactional id %s: %w", id, err)
		}
	}
}

// equip gives a task what it has of the cluster. With transactions, it waits until the task may start its producer.
func (h *distributed) equip(ctx context.Context, c *connector, t task, run *pipeline.Task) error {
	run.Lease = t.lease
	if run.Connector.Transactions == nil {
		return nil
	}
	admitted := func() error {
		shared := h.configs.Get(c.name)
		switch {
		case !slices.ContainsFunc(tasksOf(c.name, shared), func(current task) bool { return current.unit == t.unit }):
			return plugin.Outage(errors.New("the task's config has been replaced"))
		case !shared.Fenced:
			return plugin.Outage(errUnfenced)
		default:
			return t.lease.Check()
		}
	}
	defer run.Monitor.Waiting("")
	for began := time.Now(); ; {
		err := admitted()
		if err == nil {
			break
		}
		if !errors.Is(err, errUnfenced) {
			return err
		}
		waited := time.Since(began)
		if waited >= fencePatience {
			run.Monitor.Waiting(err.Error())
		}
		if err := routine.Pause(ctx, min(fencePoll+waited/8, time.Second)); err != nil {
			return err
		}
	}
	run.TransactionalID, run.ExactOffsets = h.transactionalID(c.name, run.Number), run.Offsets.(store.ExactOffsets)
	run.Admit = func(ctx context.Context) error {
		if err := h.configs.CatchUp(ctx); err != nil {
			return err
		}
		return admitted()
	}
	return nil
}

// shareTopic reports whether two clients see the very same topic under a name. Cluster ids alone
// would not tell: clusters that were set up from one example have the same.
func shareTopic(ctx context.Context, a, b *kafka.Client, topic string) (bool, error) {
	type identity struct {
		cluster string
		topic   [16]byte
	}
	var seen [2]identity
	for i, client := range []*kafka.Client{a, b} {
		err := pipeline.Ask(ctx, client, func(ctx context.Context) error {
			// By hand, since a producer's own metadata requests would have the broker create the topic.
			request := kmsg.NewPtrMetadataRequest()
			request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
			response, err := request.RequestWith(ctx, client)
			if err != nil {
				return err
			}
			for _, found := range response.Topics {
				seen[i], err = identity{*cmp.Or(response.ClusterID, new("")), found.TopicID}, kerr.ErrorForCode(found.ErrorCode)
			}
			if errors.Is(err, kerr.UnknownTopicOrPartition) {
				return nil
			}
			return err
		})
		if err != nil {
			return false, err
		}
	}
	return seen[0] == seen[1], nil
}
