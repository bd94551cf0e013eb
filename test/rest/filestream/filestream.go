// Package filestream has the twins of the two small connectors in test/java/filestream,
// so that one script of REST calls can run on a Java worker and on Millrace. It uses
// only the public packages, as the plugins of a custom build do.
package filestream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

const javaPackage = "filestream."

// The connectors' classes.
const (
	SourceClass = javaPackage + "FileStreamSourceConnector"
	SinkClass   = javaPackage + "FileStreamSinkConnector"
)

// Types returns the source and the sink.
func Types() []plugin.Plugin {
	return []plugin.Plugin{
		plugin.SourceType{
			Info:      plugin.Info{Class: SourceClass, Doc: "Sends each line of a file to a topic."},
			TaskClass: SourceClass + "$Reader",
			New: func(o *plugin.Options) plugin.Source {
				return source{file: declareFile(o), topic: o.String("topic", "", "The topic to write.", plugin.Required)}
			},
		},
		plugin.SinkType{
			Info:      plugin.Info{Class: SinkClass, Doc: "Appends each record's text to a file."},
			TaskClass: SinkClass + "$Writer",
			New:       func(o *plugin.Options) plugin.Sink { return sink{declareFile(o)} },
		},
	}
}

type file string

func declareFile(o *plugin.Options) file {
	return file(o.String("file", "", "The file's path.", plugin.NoDefault))
}

func (file) Check(context.Context) (plugin.Faults, error) { return nil, nil }

type source struct {
	file
	topic string
}

func (source) Plan(_ context.Context, _ int, assign func([]plugin.TaskConfig)) error {
	assign([]plugin.TaskConfig{{}})
	return nil
}

func (source) CheckPosition(p plugin.Position) error {
	_, named := p.Partition.Get("filename")
	if at, _ := p.Offset.Get("position"); !named || !at.Kind().IsInt() || at.Int() < 0 {
		return errors.New("a partition needs a filename, and an offset a position from 0")
	}
	return nil
}

func (s source) Run(ctx context.Context, _ plugin.TaskConfig, host plugin.SourceHost) error {
	partition := data.Map([]data.Value{data.String("filename"), data.String(string(s.file))})
	stored, _ := host.Stored().Offset(partition).Get("position")
	at := stored.Int()
	schema := data.SchemaOf(data.TypeString)
	for ctx.Err() == nil {
		text, err := os.ReadFile(string(s.file))
		if err != nil {
			return plugin.Outage(err)
		}
		batch := &plugin.Batch{Exact: true}
		whole := text[:bytes.LastIndexByte(text, '\n')+1]
		for line := range bytes.Lines(whole[min(at, int64(len(whole))):]) {
			at += int64(len(line))
			batch.Records = append(batch.Records, data.Record{Topic: s.topic, ValueSchema: schema, Value: data.StringOf(line[:len(line)-1])})
			batch.Positions = []plugin.Position{{Partition: partition, Offset: data.Map([]data.Value{data.String("position"), data.Int64(at)})}}
		}
		if err := host.Emit(ctx, batch); err != nil {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
	return ctx.Err()
}

type sink struct{ file }

func (s sink) Open(context.Context, plugin.Host) (plugin.SinkTask, error) {
	f, err := os.OpenFile(string(s.file), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	return sinkTask{f}, err
}

type sinkTask struct{ file *os.File }

func (t sinkTask) Write(_ context.Context, records []data.Record) error {
	for i := range records {
		if _, err := fmt.Fprintln(t.file, records[i].Value.Text()); err != nil {
			return err
		}
	}
	return nil
}

func (t sinkTask) Close() error { return t.file.Close() }
