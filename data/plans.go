package data

// maxPlans is above the tables of one task, and keeps a stream whose schema
// changes with each record from growing for ever.
const maxPlans = 16_384

// Plans remembers what was compiled for each key, usually a *Schema. It is
// bounded, and quickest when the key repeats. The zero Plans is ready for use by
// one goroutine.
type Plans[K comparable, P any] struct {
	plans    map[K]P
	lastKey  K
	lastPlan P
	hasLast  bool
}

// Get returns the plan for key, calling compile if there is none. An error is not remembered.
func (c *Plans[K, P]) Get(key K, compile func(K) (P, error)) (P, error) {
	if c.hasLast && c.lastKey == key {
		return c.lastPlan, nil
	}
	plan, ok := c.plans[key]
	if !ok {
		var err error
		if plan, err = compile(key); err != nil {
			return plan, err
		}
		if c.plans == nil || len(c.plans) >= maxPlans {
			c.plans = map[K]P{}
		}
		c.plans[key] = plan
	}
	c.lastKey, c.lastPlan, c.hasLast = key, plan, true
	return plan, nil
}
