package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	orderEvery      = 500 * time.Millisecond
	ordersPerReport = 4
)

// Trade takes orders until ctx ends, and reports how many of them each place holds.
func (s *Shop) Trade(ctx context.Context, broker string, out io.Writer) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.MetadataMinAge(orderEvery))
	if err != nil {
		return err
	}
	defer client.Close()
	for n := 1; err == nil; n++ {
		err = s.sell(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(orderEvery):
		}
		if err == nil && n%ordersPerReport == 0 {
			err = s.report(ctx, kadm.NewClient(client), out)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("the sample shop: %w", err)
}

// report counts in the databases and the topic themselves, not in the worker.
func (s *Shop) report(ctx context.Context, kafka *kadm.Client, out io.Writer) error {
	var inShop, inTopic, inWarehouse, large int64
	if err := s.db.QueryRowContext(ctx, `SELECT count(*) FROM orders`).Scan(&inShop); err != nil {
		return err
	}
	ends, err := kafka.ListEndOffsets(ctx, OrdersTopic, LargeOrdersTopic)
	if err != nil {
		return err
	}
	inTopic, large = max(0, ends[OrdersTopic][0].Offset), max(0, ends[LargeOrdersTopic][0].Offset)

	latest := ""
	var created bool
	err = s.warehouse.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema WHERE name = 'orders'`).Scan(&created)
	if created {
		err = s.warehouse.QueryRowContext(ctx,
			`SELECT count(*), coalesce(printf('   latest: #%d, %d × %s', max(id), quantity, product), '') FROM orders`).Scan(&inWarehouse, &latest)
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "orders:  shop %d  →  topic %d  →  warehouse %d   large: %d%s\n", inShop, inTopic, inWarehouse, large, latest)
	return err
}
