package main

import (
	"context"
	"math"
	"time"

	"github.com/millrace-cdc/millrace/data"
	"github.com/millrace-cdc/millrace/plugin"
)

func sensorType() plugin.SourceType {
	return plugin.SourceType{
		Info: plugin.Info{Class: "com.example.SensorSource", Doc: "Makes up a numbered temperature at each tick."},
		// Each call both declares an option and reads it.
		New: func(o *plugin.Options) plugin.Source {
			return sensor{
				topic: o.String("topic", "", "The topic to write.", plugin.Required),
				every: o.Millis("interval.ms", time.Second, "The time between readings.", plugin.AtLeast(1)),
			}
		},
	}
}

type sensor struct {
	topic string
	every time.Duration
}

func (sensor) Check(context.Context) (plugin.Faults, error) { return nil, nil }

func (sensor) Plan(_ context.Context, _ int, assign func([]plugin.TaskConfig)) error {
	assign([]plugin.TaskConfig{{}})
	return nil
}

func (s sensor) Run(ctx context.Context, _ plugin.TaskConfig, host plugin.SourceHost) error {
	schema := data.MustSchema(data.Spec{Type: data.TypeStruct, Name: "reading", Fields: []data.Field{
		{Name: "number", Schema: data.SchemaOf(data.TypeInt64)},
		{Name: "degrees", Schema: data.SchemaOf(data.TypeFloat64)},
	}})
	partition := data.Map([]data.Value{data.String("topic"), data.String(s.topic)})
	last, _ := host.Stored().Offset(partition).Get("number")
	for number := last.Int() + 1; ; number++ {
		reading := data.Struct([]data.Value{data.Int64(number), data.Float64(20 + math.Mod(float64(number), 5))})
		err := host.Emit(ctx, &plugin.Batch{
			Records: []data.Record{{Topic: s.topic, ValueSchema: schema, Value: reading}},
			// The worker stores this once Kafka has the record.
			Positions: []plugin.Position{{Partition: partition, Offset: data.Map([]data.Value{data.String("number"), data.Int64(number)})}},
			Exact:     true,
		})
		if err != nil {
			return err
		}
		select {
		case <-time.After(s.every):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
