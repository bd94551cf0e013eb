package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace-cdc/millrace/internal/cluster"
	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/routine"
	"github.com/millrace-cdc/millrace/internal/store"
	"github.com/millrace-cdc/millrace/internal/worker/health"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
	"github.com/millrace-cdc/millrace/internal/worker/spec"
	"github.com/millrace-cdc/millrace/plugin"
)

// changePatience is how long a change waits for the cluster to be in a state to take it.
const changePatience = 30 * time.Second

// Joining is what a worker needs of its process to be in a cluster.
type Joining struct {
	// Name is what statuses call the worker: the host and port of its REST API.
	Name string
	// SetLevel applies a log level that was set for the whole cluster.
	SetLevel func(logger, level string)
	// Failed is called if the worker cannot be in the cluster at all. It must not block.
	Failed func(error)
}

// distributed is the herder of a worker in a cluster. Workers never call each other: a change is
// a record in the config topic, from which each worker brings its own part into line.
type distributed struct {
	*Worker
	Joining
	settings *spec.Cluster

	starting *health.Loop
	// ready is closed once the fields below it are set, and the worker has read the topics.
	ready    chan struct{}
	client   *kafka.Client
	configs  *store.ConfigTopic
	stored   *store.OffsetTopic
	statuses *store.StatusTopic
	member   *cluster.Member

	// inGroup ends after the tasks, so that they drain under their lease.
	inGroup    context.Context
	leave      context.CancelFunc
	background sync.WaitGroup
	reportNow  chan struct{}

	chores chores
}

// Join starts a worker of the cluster that cfg.Spec names. It returns at once; [Worker.Trouble] is nil once it has joined.
func Join(cfg Config, joining Joining) *Worker {
	w := newWorker(cfg)
	// A sink task keeps its identity in its consumer group when it moves, so that nobody waits for its session to end.
	w.taskHome = cfg.Spec.Cluster.Group
	h := &distributed{Worker: w, Joining: joining, settings: cfg.Spec.Cluster, ready: make(chan struct{}), reportNow: make(chan struct{}, 1)}
	h.inGroup, h.leave = context.WithCancel(context.Background())
	h.chores.do = h.reconcile
	w.herder = h
	h.starting = health.Supervise(w.Log, spec.DefaultRetryDelay, func(ctx context.Context, _ *health.Monitor) error {
		err := h.start(ctx)
		if err != nil && ctx.Err() == nil && plugin.ClassOf(err, plugin.ClassFatal) != plugin.ClassOutage {
			h.Failed(err)
			return nil
		}
		return err
	})
	return w
}

func (h *distributed) start(ctx context.Context) (err error) {
	if h.client, err = pipeline.Connect(ctx, h.Spec.Admin, h.Log); err != nil {
		return err
	}
	if err = h.openTopics(ctx); err != nil {
		h.closeClients()
		return err
	}
	h.member = cluster.NewMember(cluster.Config{
		Client: h.client, Group: h.settings.Group, Work: sharedWork{h}, Log: h.Log,
		Session: h.settings.Session, HeartbeatEvery: h.settings.HeartbeatEvery, RebalanceWithin: h.settings.RebalanceWithin,
	})
	h.configs.Live(store.ConfigListener{
		Changed: func(name string) {
			h.chores.ask(name, nil)
			h.member.Poke()
		},
		Restart: func(name string, r store.Restart) { h.chores.ask(name, &r) },
		Level:   h.SetLevel,
	})
	all, _ := h.configs.All()
	for name := range all {
		<-h.chores.ask(name, nil)
	}
	close(h.ready)
	h.background.Go(h.report)
	h.background.Go(func() {
		if err := h.member.Run(h.inGroup); err != nil {
			h.Failed(err)
		}
	})
	return nil
}

func (h *distributed) openTopics(ctx context.Context) (err error) {
	for _, topic := range []store.Topic{h.settings.Configs, h.settings.Offsets, h.settings.Statuses} {
		err := pipeline.Ask(ctx, h.client, func(ctx context.Context) error { return topic.Ensure(ctx, h.client, h.Log, h.settings.CreateTopics) })
		if err != nil {
			return err
		}
	}
	if h.configs, err = store.OpenConfigTopic(h.Spec.Admin, h.Log, h.settings.Configs.Name); err != nil {
		return err
	}
	if h.stored, err = store.OpenOffsetTopic(h.Spec.Admin, h.Log, h.settings.Offsets.Name); err != nil {
		return err
	}
	if h.statuses, err = store.OpenStatusTopic(h.Spec.Admin, h.Log, h.settings.Statuses.Name); err != nil {
		return err
	}
	if err := h.configs.CatchUp(ctx); err != nil {
		return err
	}
	return h.statuses.CatchUp(ctx)
}

func (h *distributed) closeClients() {
	if h.configs != nil {
		h.configs.Close()
	}
	if h.stored != nil {
		h.stored.Close()
	}
	if h.statuses != nil {
		h.statuses.Close()
	}
	h.client.Close()
	h.configs, h.stored, h.statuses = nil, nil, nil
}

func (h *distributed) isReady() bool {
	select {
	case <-h.ready:
		return true
	default:
		return false
	}
}

func (h *distributed) trouble() error {
	if h.isReady() {
		return h.member.View().Trouble
	}
	return errors.New(cmp.Or(h.starting.Report().Explain(), "this worker is reading the cluster's topics"))
}

func (h *distributed) close() {
	health.Stop(context.Background(), h.starting)
	if !h.isReady() {
		return
	}
	// Each reconciling now stops its connector, and keeps it claimed until the worker leaves with all at once.
	var stopped []<-chan struct{}
	all, _ := h.configs.All() // one that is just starting is not among the names yet
	for _, name := range slices.AppendSeq(h.Names(), maps.Keys(all)) {
		stopped = append(stopped, h.chores.ask(name, nil))
	}
	for _, done := range stopped {
		<-done
	}
	h.leave()
	h.background.Wait()
	h.configs.Close()
	h.stored.Close()
	h.statuses.Close()
	h.client.Close()
}

// await polls until why is nil.
func await(ctx context.Context, why func() error) error {
	timed, cancel := context.WithTimeout(ctx, changePatience)
	defer cancel()
	for {
		err := why()
		if err == nil {
			return nil
		}
		if routine.Pause(timed, 20*time.Millisecond) != nil {
			return fmt.Errorf("%w: %w", err, ErrBusy)
		}
	}
}

// refresh writes nothing from outside the group, whose topics a Java cluster may be using.
func (h *distributed) refresh(ctx context.Context, name string) error {
	if err := await(ctx, h.trouble); err != nil {
		return err
	}
	return h.shown(ctx, name, h.configs.CatchUp(ctx))
}

// shown waits until the worker shows the connector as the config topic has it, unless err is set.
func (h *distributed) shown(ctx context.Context, name string, err error) error {
	if err != nil {
		return err
	}
	select {
	case <-h.chores.ask(name, nil):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *distributed) put(ctx context.Context, old, c *connector) error {
	replaces := int64(store.NoRevision)
	if old != nil {
		replaces = old.revision
	} else if h.configs.Get(c.name).Target != string(c.target) {
		if err := h.configs.PutTarget(ctx, c.name, string(c.target)); err != nil {
			return err
		}
	}
	err := h.configs.PutConnector(ctx, c.name, c.config, replaces)
	if errors.Is(err, store.ErrOutrun) {
		return fmt.Errorf("%w: %w", err, ErrBusy)
	}
	return h.shown(ctx, c.name, err)
}

func (h *distributed) remove(ctx context.Context, c *connector) error {
	if err := h.configs.Delete(ctx, c.name); err != nil {
		return err
	}
	return h.shown(ctx, c.name, h.resetTopics(ctx, c))
}

func (h *distributed) setTarget(ctx context.Context, c *connector, target State) error {
	return h.shown(ctx, c.name, h.configs.PutTarget(ctx, c.name, string(target)))
}

func (h *distributed) restart(ctx context.Context, c *connector, r store.Restart) error {
	return h.shown(ctx, c.name, h.configs.AskRestart(ctx, c.name, r))
}

func (h *distributed) awaitStopped(ctx context.Context, c *connector) error {
	_, offset := h.configs.All()
	return await(ctx, func() error {
		if view := h.member.View(); view.Trouble != nil || view.Offset < offset || slices.Contains(view.Draining, c.name) {
			h.member.Poke()
			return cmp.Or(view.Trouble, errors.New("the connector's tasks are still stopping"))
		}
		if shared := h.configs.Get(c.name); h.awaitsFence(c, shared) || h.settings.ExactlyOnce != spec.Disabled && len(shared.Tasks) > 0 {
			return errUnfenced
		}
		return nil
	})
}

// offsets gives a source a topic of its own if it names one, or if its transactions are on another Kafka than the cluster's topic.
func (h *distributed) offsets(ctx context.Context, c *connector, s *spec.Connector) (store.Offsets, func(), error) {
	topic := h.settings.Offsets
	named := s.OffsetTopic != "" && s.OffsetTopic != topic.Name
	if !named && (s.OffsetTopic == "" && s.Transactions == nil || slices.Equal(s.Clients.Producer.Brokers, h.Spec.Admin.Brokers)) {
		return h.stored, func() {}, nil
	}
	client, err := pipeline.Connect(ctx, s.Clients.Producer, c.log)
	if err != nil {
		return nil, nil, err
	}
	defer client.Close()
	if named {
		topic.Option, topic.Name = spec.OffsetTopicKey, s.OffsetTopic
	} else if same, err := shareTopic(ctx, client, h.client, topic.Name); err != nil || same {
		// Other addresses may lead to the same brokers, where a late copy would overwrite the position itself.
		return h.stored, func() {}, err
	}
	if err := pipeline.Ask(ctx, client, func(ctx context.Context) error { return topic.Ensure(ctx, client, c.log, true) }); err != nil {
		return nil, nil, err
	}
	own, err := store.OpenOffsetTopic(s.Clients.Producer, c.log, topic.Name)
	if err != nil {
		return nil, nil, err
	}
	return store.LayeredOffsets{Own: own, Shared: h.stored}, own.Close, nil
}

// Unread says why the worker does not know its cluster's connectors yet, if that is so.
func (w *Worker) Unread() error {
	if h, inCluster := w.herder.(*distributed); inCluster && !h.isReady() {
		return h.trouble()
	}
	return nil
}

// SetClusterLevel has every other worker of a cluster set a logger's level.
func (w *Worker) SetClusterLevel(ctx context.Context, logger, level string) error {
	h, inCluster := w.herder.(*distributed)
	if !inCluster {
		return nil
	}
	if err := await(ctx, h.trouble); err != nil {
		return err
	}
	return h.configs.AskLevel(ctx, logger, level)
}
