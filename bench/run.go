package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/test/rig"
)

// A sample is the outcome of one run.
type sample struct {
	PerS           float64 `json:"per_s"`
	CPUUsPerRecord float64 `json:"cpu_us_per_record"`
	PeakRSSMB      float64 `json:"peak_rss_mb"`
	// P99Ms is zero unless the scenario measures latency.
	P99Ms float64 `json:"p99_ms,omitempty"`
	// firstRecordMs is zero unless the run started a process.
	firstRecordMs float64
}

// run measures one scenario. The sides alternate, so that a drift in the
// machine's speed hits both. Round 0 warms up the peer and the servers.
func (b *bench) run(name string) result {
	defer b.Close()
	s := scenarios()[name](b)
	sides := map[string]side{"millrace": millraceSide(b, name), "peer": peerSide(b, s.peer)}
	maps.Copy(sides, s.sides)
	samples := map[string][]sample{}
	ends := map[string][]float64{}
	for round := range b.rounds + 1 {
		for _, sideName := range b.sides {
			if sideName == "limit" {
				for end, drive := range s.ends {
					ends[end] = append(ends[end], drive())
				}
				continue
			}
			got, digest := b.runJob(s, sides[sideName], fmt.Sprintf("%s_%s_%d", strings.ReplaceAll(name, "-", "_"), sideName, round))
			if s.want = cmp.Or(s.want, digest); digest != s.want {
				b.Fatalf("%s: %s delivered other records than it should\n got: %s\nwant: %s", name, sideName, digest, s.want)
			}
			samples[sideName] = append(samples[sideName], got)
			b.Logf("%s round %d, %s: %.0f records/s, %.2f µs, %.0f MB", name, round, sideName, got.PerS, got.CPUUsPerRecord, got.PeakRSSMB)
		}
	}
	r := summarize(name, samples, ends)
	b.print(r, s.peer.name)
	return r
}

// runJob times a run from its first record to its last, which leaves out the
// start of the process and of the connector.
func (b *bench) runJob(s scenario, launch side, name string) (sample, string) {
	var t rig.Scope
	defer t.Close()
	j := s.newJob(&t, name)
	j.connector = j.connector.With(rig.Props{"name": name})
	run := launch(&t, j)

	firstAt, firstCount := await(&t, run.worker, j, 1)
	if firstCount >= b.rows {
		t.Fatalf("all %d records arrived at once; raise BENCH_ROWS", b.rows)
	}
	lastAt, _ := await(&t, run.worker, j, b.rows)
	got := sample{
		PerS:           float64(b.rows-firstCount) / lastAt.Sub(firstAt).Seconds(),
		CPUUsPerRecord: float64((cpuTime(&t, run.worker) - run.cpuBefore).Microseconds()) / float64(b.rows),
		PeakRSSMB:      peakRSSMB(&t, run.worker),
	}
	if !run.processStart.IsZero() {
		got.firstRecordMs = firstAt.Sub(run.processStart).Seconds() * 1000
	}
	if j.p99 != nil {
		got.P99Ms = j.p99().Seconds() * 1000
	}
	run.stop()
	return got, j.digest()
}

// await polls until n records have arrived, and returns when, and how many.
func await(t rig.T, worker *rig.Worker, j job, n int) (time.Time, int) {
	for deadline := time.Now().Add(rig.Patience); ; time.Sleep(5 * time.Millisecond) {
		at := time.Now()
		delivered := j.delivered()
		if delivered >= n {
			return at, delivered
		}
		if !worker.Running() || at.After(deadline) {
			t.Fatalf("%s stopped short of %d records; the worker's log:\n%s", j.connector["name"], n, worker.Log())
		}
	}
}

// cpuTime returns the user and system time of all the worker's threads.
func cpuTime(t rig.T, worker *rig.Worker) time.Duration {
	const tick = 10 * time.Millisecond // USER_HZ is 100 on Linux.
	// These are fields 14 and 15; the program's name, in brackets, is field 2.
	fields := procFields(t, worker, "stat", ")")
	user, userErr := strconv.Atoi(fields[11])
	system, systemErr := strconv.Atoi(fields[12])
	rig.Must(t, errors.Join(userErr, systemErr))
	return time.Duration(user+system) * tick
}

func peakRSSMB(t rig.T, worker *rig.Worker) float64 {
	kB, err := strconv.ParseFloat(procFields(t, worker, "status", "VmHWM:")[0], 64)
	rig.Must(t, err)
	return kB / 1024
}

// procFields returns the words that follow marker in one of the worker's /proc files.
func procFields(t rig.T, worker *rig.Worker, file, marker string) []string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", worker.Pid(), file))
	rig.Must(t, err)
	_, rest, _ := strings.Cut(string(text), marker)
	return strings.Fields(rest)
}

// rate returns the records per second at which work handles the bench's rows.
func (b *bench) rate(work func()) float64 {
	start := time.Now()
	work()
	return float64(b.rows) / time.Since(start).Seconds()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
