package kafka

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/plugin"
)

func (s *Settings) declareConsumer(o *plugin.Options) {
	s.MaxPollRecords = o.Int("max.poll.records", 0, "The most records to handle as one batch. By default a batch is whatever has been fetched.", plugin.AtLeast(1), plugin.NoDefault)
	isolation := kgo.ReadCommitted()
	if o.Choice("isolation.level", "read_committed", []string{"read_committed", "read_uncommitted"},
		"With read_uncommitted, records of open and aborted transactions are read too.") == "read_uncommitted" {
		isolation = kgo.ReadUncommitted()
	}
	start := s.declareReset(o)
	s.add(kgo.FetchIsolationLevel(isolation), kgo.ConsumeStartOffset(start), kgo.ConsumeResetOffset(start))
	if o.Bool("allow.auto.create.topics", true, "Let brokers that create topics on first use do so for a topic that is read.") {
		s.add(kgo.AllowAutoTopicCreation())
	}
	if !o.Bool("check.crcs", true, "Verify each batch's checksum.") {
		s.add(kgo.DisableFetchCRCValidation())
	}
	s.declareFetch(o)
	s.declareGroup(o)

	o.Ignore("offsets are committed once their records are written", "enable.auto.commit", "auto.commit.interval.ms")
	o.Ignore("converters deserialize records", "key.deserializer", "value.deserializer")
	o.Ignore("a pattern never matches Kafka's internal topics", "exclude.internal.topics")
	o.Ignore("share groups are not used", "share.acknowledgement.mode", "share.acquire.mode")
	o.Ignore("it is internal to the Java client", "internal.throw.on.fetch.stable.offset.unsupported")
}

func (s *Settings) declareReset(o *plugin.Options) kgo.Offset {
	const key = "auto.offset.reset"
	policy := o.String(key, "", "Where to read when there is no committed offset or it has expired: earliest, latest, by_duration:PT1H or none. "+
		"By default a new group starts at the earliest record, and an expired offset is an error, since records were missed.",
		plugin.NoDefault, plugin.Offering("earliest", "latest", "none"))
	s.ResetsOffsets = policy != "" && !strings.EqualFold(policy, "none")
	switch strings.ToLower(policy) {
	case "":
		return kgo.NoResetOffset().AtStart()
	case "earliest":
		return kgo.NewOffset().AtStart()
	case "latest":
		return kgo.NewOffset().AtEnd()
	case "none":
		return kgo.NewOffset().AtCommitted()
	}
	age, ok := parseByDuration(policy)
	if !ok {
		o.Fault(key, "%q is not allowed: use earliest, latest, none, or by_duration: and an ISO 8601 duration such as P1DT12H", policy)
	}
	return kgo.LookbackOffset(age)
}

var byDuration = regexp.MustCompile(`(?i)^by_duration:P(?:(\d{1,5})D)?(?:T(?:(\d{1,6})H)?(?:(\d{1,8})M)?(?:(\d{1,9}(?:\.\d+)?)S)?)?$`)

func parseByDuration(policy string) (age time.Duration, ok bool) {
	parts := byDuration.FindStringSubmatch(policy)
	if parts == nil {
		return 0, false
	}
	var total float64
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		if n, err := strconv.ParseFloat(parts[i+1], 64); err == nil {
			total, ok = total+n*float64(unit), true
		}
	}
	return time.Duration(min(total, math.MaxInt64/2)), ok
}

func (s *Settings) declareGroup(o *plugin.Options) {
	s.GroupID = o.String("group.id", "", "The consumer group. A sink's is connect- and its name.", plugin.NoDefault)
	s.InstanceID = o.String("group.instance.id", "", "Makes the consumer a static member, which keeps its partitions over a short restart.", plugin.NoDefault)
	wireRange := []plugin.Trait{plugin.AtLeast(100), plugin.AtMost(math.MaxInt32)}
	session := o.Millis("session.timeout.ms", 45*time.Second, "How long the group waits for a silent member before it hands out its partitions.", wireRange...)
	heartbeat := o.Millis("heartbeat.interval.ms", min(3*time.Second, session/3), "How often a member tells the group that it is alive.", plugin.AtLeast(1))
	if heartbeat >= session {
		o.Fault("heartbeat.interval.ms", "must be less than session.timeout.ms, which is %d", session.Milliseconds())
	}
	s.add(kgo.SessionTimeout(session), kgo.HeartbeatInterval(heartbeat),
		kgo.RebalanceTimeout(o.Millis("max.poll.interval.ms", 5*time.Minute, "How long a rebalance waits for a busy member.", wireRange...)))

	balancers := declareBalancers(o)
	assignor := o.Choice("group.remote.assignor", "uniform", []string{"uniform", "range"}, "How the broker assigns partitions under group.protocol=consumer.")
	if o.Choice("group.protocol", "classic", []string{"classic", "consumer"}, "With consumer, the broker assigns partitions. That needs Kafka 4.") == "consumer" {
		s.add(kgo.ServerSideBalancer())
		balancers = []kgo.GroupBalancer{kgo.CooperativeStickyBalancer()}
		if assignor == "range" {
			balancers[0] = kgo.RangeBalancer()
		}
	}
	s.add(kgo.Balancers(balancers...))
}

func declareBalancers(o *plugin.Options) []kgo.GroupBalancer {
	const key, pkg = "partition.assignment.strategy", "org.apache.kafka.clients.consumer."
	var balancers []kgo.GroupBalancer
	for _, class := range o.List(key, pkg+"RangeAssignor,"+pkg+"CooperativeStickyAssignor", "Kafka's assignors to offer the group, in order of preference.") {
		switch strings.TrimPrefix(class, pkg) {
		case "RangeAssignor":
			balancers = append(balancers, kgo.RangeBalancer())
		case "RoundRobinAssignor":
			balancers = append(balancers, kgo.RoundRobinBalancer())
		case "StickyAssignor":
			balancers = append(balancers, kgo.StickyBalancer())
		case "CooperativeStickyAssignor":
			balancers = append(balancers, kgo.CooperativeStickyBalancer())
		default:
			o.Fault(key, "%s is not supported: use RangeAssignor, RoundRobinAssignor, StickyAssignor or CooperativeStickyAssignor of %s*", class, pkg)
		}
	}
	if len(balancers) == 0 {
		o.Fault(key, "is empty: remove it, or name an assignor")
	}
	return balancers
}
