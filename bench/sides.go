package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/millrace-cdc/millrace/test/rig"
)

// A side sets a job going.
type side func(t rig.T, j job) running

type running struct {
	worker *rig.Worker
	// processStart is zero, and cpuBefore is not, if the worker was already up.
	processStart time.Time
	cpuBefore    time.Duration
	stop         func()
}

// millraceSide starts a process on default settings for each job.
func millraceSide(b *bench, scenario string) side {
	return func(t rig.T, j job) running {
		return b.startMillrace(t, scenario, rig.WorkerConfig{Worker: b.kafka.WorkerProps(t), Connectors: []rig.Props{j.connector}})
	}
}

func (b *bench) startMillrace(t rig.T, scenario string, config rig.WorkerConfig) running {
	if b.profile {
		config.Env = []string{"MILLRACE_CPU_PROFILE=" + outPath(t, scenario+".prof")}
	}
	worker := rig.StartMillraceWorker(t, config)
	return running{worker: worker, processStart: worker.Started, stop: func() {
		if code := worker.Stop(t); code != 0 {
			t.Fatalf("millrace exited with code %d", code)
		}
	}}
}

// tunedProducer is the worker tuning of every peer that writes to Kafka.
func tunedProducer() rig.Props {
	return rig.Props{
		"producer.compression.type":                      "lz4",
		"producer.batch.size":                            "524288",
		"producer.linger.ms":                             "20",
		"producer.enable.idempotence":                    "true",
		"producer.max.in.flight.requests.per.connection": "5",
		// The worker holds on to every record's offset until it commits.
		"offset.flush.interval.ms": "1000",
	}
}

// peerSide keeps one JVM for all jobs, so that it stays warm.
func peerSide(b *bench, p peer) side {
	var worker *rig.Worker
	return func(t rig.T, j job) running {
		connector := j.connector.With(j.peerConnector)
		path := "/connectors/" + connector["name"]
		stop := func() { call(t, http.MethodDelete, worker.URL+path, nil) }
		if worker != nil {
			cpuBefore := cpuTime(t, worker)
			call(t, http.MethodPut, worker.URL+path+"/config", connector)
			return running{worker: worker, cpuBefore: cpuBefore, stop: stop}
		}
		heap := cmp.Or(b.peerHeap, p.heap)
		worker = rig.StartJavaWorker(b, rig.WorkerConfig{
			Worker:     b.kafka.WorkerProps(b).With(p.worker),
			Connectors: []rig.Props{connector},
			JVM:        rig.JVM{Sources: p.sources, Classpath: p.classpath, Flags: []string{"-Xms" + heap, "-Xmx" + heap, "-XX:+UseParallelGC"}},
		})
		return running{worker: worker, processStart: worker.Started, stop: stop}
	}
}

func call(t rig.T, method, url string, config rig.Props) {
	body, err := json.Marshal(config)
	rig.Must(t, err)
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	rig.Must(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: rig.Patience}).Do(request)
	rig.Must(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	rig.Must(t, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s: %s", method, url, response.Status, reply)
	}
}
