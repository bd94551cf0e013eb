package engine

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-cdc/millrace/internal/ksql/entity"
	"github.com/millrace-cdc/millrace/internal/ksql/syntax"
)

// maxAssertWait bounds how long a statement holds its request open.
const maxAssertWait = time.Hour

// assert waits until flaw finds nothing to say.
func (r *request) assert(ctx context.Context, timeout *syntax.Span, byDefault time.Duration, flaw func() (string, error)) error {
	if timeout != nil {
		byDefault = timeout.Duration()
	}
	if byDefault > maxAssertWait {
		return fmt.Errorf("the TIMEOUT may be at most %s", maxAssertWait)
	}
	var found string
	held, err := poll(ctx, byDefault, func() (held bool, err error) {
		found, err = flaw()
		return found == "", err
	})
	if err == nil && !held {
		return entity.Errorf(entity.AssertionFailed, "%s", found)
	}
	return err
}

func (r *request) assertTopic(ctx context.Context, s *syntax.AssertTopic) (entity.Entity, error) {
	wanted := map[string]int{}
	for _, property := range s.With {
		name := strings.ToUpper(property.Name)
		n, err := strconv.Atoi(property.Value.Text)
		if name != "PARTITIONS" && name != "REPLICAS" || err != nil {
			return nil, fmt.Errorf("%s cannot be asserted: give PARTITIONS or REPLICAS, with a whole number", name)
		}
		wanted[name] = n
	}
	return &entity.TopicAssertion{Topic: s.Topic, Exists: !s.NotExists}, r.assert(ctx, s.Timeout, r.settings.assertTopicWait, func() (string, error) {
		shape, err := r.cluster.topic(ctx, s.Topic)
		if err != nil || s.NotExists || shape == nil {
			return existenceFlaw("Topic "+s.Topic, shape != nil, s.NotExists), err
		}
		for name, actual := range map[string]int{"PARTITIONS": len(shape), "REPLICAS": shape.replicas()} {
			if n, given := wanted[name]; given && n != actual {
				return fmt.Sprintf("Topic %s has %s = %d, not %d", s.Topic, name, actual, n), nil
			}
		}
		return "", nil
	})
}

func (r *request) assertSchema(ctx context.Context, s *syntax.AssertSchema) (entity.Entity, error) {
	result, what, id := &entity.SchemaAssertion{ID: s.ID, Exists: !s.NotExists}, "Schema", 0
	if s.Subject != "" {
		result.Subject, what = &s.Subject, what+" with subject name "+s.Subject
	}
	if s.ID != nil {
		id, what = *s.ID, fmt.Sprintf("%s with id %d", what, *s.ID)
	}
	return result, r.assert(ctx, s.Timeout, r.settings.assertSchemaWait, func() (string, error) {
		exists, err := r.settings.registry.Has(ctx, s.Subject, id)
		return existenceFlaw(what, exists, s.NotExists), err
	})
}

func existenceFlaw(what string, exists, unwanted bool) string {
	switch {
	case exists && unwanted:
		return what + " exists"
	case !exists && !unwanted:
		return what + " does not exist"
	default:
		return ""
	}
}
