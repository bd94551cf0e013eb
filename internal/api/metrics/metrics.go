// Package metrics shows a worker's connectors, tasks and SQL queries to Prometheus.
package metrics

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/millrace-cdc/millrace/internal/worker"
	"github.com/millrace-cdc/millrace/internal/worker/health"
)

// Query is a persistent SQL query. Its status counts the records that it has read.
type Query struct {
	ID      string
	Status  worker.Status
	Written int64
	// Failed counts the entries that it made in the processing log, by the step that failed.
	Failed map[string]int64
}

// Handler serves the metrics of w, of the queries, which may be nil, and of the process.
// They are read when asked for, and cost nothing in between.
func Handler(w *worker.Worker, queries func() []Query, version string) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "millrace_build_info", Help: "Always 1; the label has the version.", ConstLabels: prometheus.Labels{"version": version},
		}, func() float64 { return 1 }),
		collector{w, queries},
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

type collector struct {
	worker  *worker.Worker
	queries func() []Query
}

// Describe declares nothing, as which series exist depends on the connectors.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for info := range c.worker.All {
		connector := subject{out, "connector", prometheus.Labels{"connector": info.Name, "type": info.Type}}
		if !elsewhere(info.Status) {
			connector.status(info.Status)
			connector.gauge("tasks", "How many tasks the connector has.", float64(len(info.Tasks)))
		}
		for i, t := range info.Tasks {
			if elsewhere(t.Status) {
				continue
			}
			task := subject{out, "task", prometheus.Labels{"connector": info.Name, "type": info.Type, "task": strconv.Itoa(i)}}
			task.status(t.Status)
			task.flow(t.Status.Report, info.Type == "sink")
		}
	}
	if c.queries != nil {
		for _, q := range c.queries() {
			subject{out, "query", prometheus.Labels{"query": q.ID}}.query(q)
		}
	}
}

// elsewhere reports whether another worker of the cluster runs the work, and so counts it.
func elsewhere(s worker.Status) bool { return s.Worker != "" && s.State != worker.Unassigned }

// subject is a connector, task or query, whose metrics share a prefix and labels.
type subject struct {
	out    chan<- prometheus.Metric
	kind   string
	labels prometheus.Labels
}

func (s subject) desc(name, help string, moreLabels ...string) *prometheus.Desc {
	return prometheus.NewDesc("millrace_"+s.kind+"_"+name, help, moreLabels, s.labels)
}

func (s subject) gauge(name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(s.desc(name, help), prometheus.GaugeValue, value)
}

func (s subject) counter(name, help string, value int64) {
	s.out <- prometheus.MustNewConstMetric(s.desc(name, help), prometheus.CounterValue, float64(value))
}

func (s subject) status(status worker.Status) {
	current := strings.ToLower(string(status.State))
	if status.State == worker.Running {
		current = [...]string{health.Well: "running", health.Waiting: "waiting", health.Retrying: "retrying"}[status.Condition]
	}
	desc := s.desc("state", "1 for the state that it is in, and 0 for the others.", "state")
	for _, state := range []string{"running", "waiting", "retrying", "failed", "paused", "stopped", "unassigned"} {
		value := 0.0
		if state == current {
			value = 1
		}
		s.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, state)
	}
	s.counter("errors_total", "Failed attempts and bad records.", status.Errors)
}

func (s subject) query(q Query) {
	s.status(q.Status)
	s.progress(q.Status.Report)
	s.counter("records_read_total", "Records that the query has processed.", q.Status.Records)
	s.counter("records_written_total", "Records of the query that Kafka has acknowledged.", q.Written)
	s.gauge("backlog_records", "Records in the query's partitions that it has yet to read.", float64(q.Status.Backlog))
	failed := s.desc("failed_records_total", "Entries in the processing log, by the step that failed.", "step")
	for step, count := range q.Failed {
		s.out <- prometheus.MustNewConstMetric(failed, prometheus.CounterValue, float64(count), step)
	}
}

func (s subject) flow(r health.Report, sink bool) {
	s.counter("records_total", "Records that Kafka has acknowledged from a source, or that a sink has written.", r.Records)
	s.counter("bytes_total", "The size of those records in Kafka, before compression.", r.Bytes)
	s.counter("dead_letters_total", "Records sent to the dead-letter topic.", r.DeadLetters)
	s.progress(r)
	if sink {
		s.gauge("backlog_records", "Records in the task's partitions that it has yet to write.", float64(r.Backlog))
	} else {
		s.counter("skipped_total", "Changes that a source passed over because it could make no record of them.", r.Skipped)
	}
}

func (s subject) progress(r health.Report) {
	if !r.LastProgress.IsZero() {
		s.gauge("last_progress_timestamp_seconds", "When the task last delivered something or found nothing to deliver.", float64(r.LastProgress.UnixMilli())/1000)
	}
	if r.LagKnown {
		s.gauge("lag_seconds", "How old the newest delivered change was when it was delivered.", r.Lag.Seconds())
	}
}
