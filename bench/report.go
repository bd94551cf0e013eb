package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/millrace-cdc/millrace/test/rig"
)

// A result holds one scenario's medians. What was not run is null.
type result struct {
	Scenario  string   `json:"scenario"`
	Millrace  *sample  `json:"millrace"`
	Peer      *sample  `json:"peer"`
	LimitPerS *float64 `json:"limit_per_s"`
	ends      map[string]float64
}

// summarize takes the outcomes of all rounds, the warm-up first.
func summarize(name string, samples map[string][]sample, ends map[string][]float64) result {
	r := result{Scenario: name, Millrace: medians(samples["millrace"]), Peer: medians(samples["peer"]), ends: map[string]float64{}}
	for end, rates := range ends {
		r.ends[end] = median(rates[1:])
	}
	if len(ends) > 0 {
		r.LimitPerS = new(slices.Min(slices.Collect(maps.Values(r.ends))))
	}
	return r
}

func medians(samples []sample) *sample {
	if len(samples) == 0 {
		return nil
	}
	var perS, cpu, rss, p99, first []float64
	for round, s := range samples {
		if round > 0 {
			perS, cpu, rss = append(perS, s.PerS), append(cpu, s.CPUUsPerRecord), append(rss, s.PeakRSSMB)
			p99 = append(p99, s.P99Ms)
		}
		if s.firstRecordMs > 0 {
			first = append(first, s.firstRecordMs)
		}
	}
	return &sample{PerS: median(perS), CPUUsPerRecord: median(cpu), PeakRSSMB: median(rss), P99Ms: median(p99), firstRecordMs: median(first)}
}

func (b *bench) print(r result, peerName string) {
	fmt.Printf("\n%s: %d records, median of %d rounds; the peer is %s\n", r.Scenario, b.rows, b.rounds, peerName)
	fmt.Printf("%-24s %12s %14s %12s %16s\n", "", "records/s", "CPU µs/record", "peak RSS MB", "first record ms")
	row := func(label string, s *sample) {
		if s != nil {
			fmt.Printf("%-24s %12.0f %14.2f %12.0f %16.0f\n", label, s.PerS, s.CPUUsPerRecord, s.PeakRSSMB, s.firstRecordMs)
		}
	}
	m, p := r.Millrace, r.Peer
	row("Millrace", m)
	row("peer", p)
	if m != nil && p != nil {
		fmt.Printf("%-24s %11.1fx %13.1fx %11.1fx %15.1fx\n", "Millrace's advantage",
			m.PerS/p.PerS, p.CPUUsPerRecord/m.CPUUsPerRecord, p.PeakRSSMB/m.PeakRSSMB, p.firstRecordMs/m.firstRecordMs)
	}
	for i, s := range []*sample{m, p} {
		if s != nil && s.P99Ms > 0 {
			fmt.Printf("%-24s %9.1f ms\n", [...]string{"Millrace", "peer"}[i]+", p99", s.P99Ms)
		}
	}
	for _, end := range slices.Sorted(maps.Keys(r.ends)) {
		fmt.Printf("%-24s %12.0f\n", end+" alone", r.ends[end])
	}
	if m != nil && r.LimitPerS != nil {
		fmt.Printf("%-24s %11.0f%%\n", "Millrace of the limit", 100*m.PerS / *r.LimitPerS)
	}
	fmt.Println()
}

func writeResults(t rig.T, results []result) {
	text, err := json.MarshalIndent(results, "", "  ")
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(outPath(t, "results.json"), append(text, '\n'), 0o644))
}
