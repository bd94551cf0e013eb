package engine

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/internal/kafka"
	"github.com/millrace-cdc/millrace/internal/worker/pipeline"
)

// isExactlyOnce also knows the name that older scripts use.
func isExactlyOnce(guarantee string) bool {
	return strings.EqualFold(guarantee, exactlyOnce) || strings.EqualFold(guarantee, "exactly_once")
}

// checkGuarantee says why no query could run under a guarantee, if none could.
func (e *Engine) checkGuarantee(guarantee string) error {
	if !isExactlyOnce(guarantee) {
		return nil
	}
	if id := e.clusterID.Load(); id != nil && *id == kafka.EmbeddedClusterID {
		return kafka.ErrEmbedded
	}
	clients, _, err := e.clients("")
	if err == nil && !clients.Producer.Idempotent {
		err = fmt.Errorf("%s needs an idempotent producer with acks=all: remove %sproducer.acks and %[2]sproducer.enable.idempotence", exactlyOnce, clientPrefix)
	}
	return err
}

// applyGuarantee gives a run the guarantee of its statement's session, or else the server's.
func (e *Engine) applyGuarantee(r *run, host *pipeline.Task) error {
	guarantee := cmp.Or(r.Properties[guaranteeProperty], e.settings.defaults[guaranteeProperty])
	if isExactlyOnce(guarantee) {
		host.ExactlyOnce()
	}
	return e.checkGuarantee(guarantee)
}

// withGuarantee returns the run with the guarantee that a session has set, or nil if that changes nothing.
func (r *run) withGuarantee(guarantee string) *run {
	if guarantee == "" || guarantee == r.Properties[guaranteeProperty] {
		return nil
	}
	next := *r
	next.Properties = map[string]string{guaranteeProperty: guarantee}
	for name, value := range r.Properties {
		next.Properties[name] = cmp.Or(next.Properties[name], value)
	}
	return &next
}
