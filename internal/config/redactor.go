package config

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

// shortestSecret keeps a value such as "1" from garbling every message.
const shortestSecret = 4

// Redactor removes a config's secrets from text. Our own messages hold none, so
// it is the net under what drivers and servers say.
type Redactor []*strings.Replacer

// Redactor hides the inline secrets of config, and shows provided values as their placeholders.
func (s Secrets) Redactor(config Resolved) Redactor {
	hidden := map[string]string{}
	hide := func(secret, with string) {
		if secret = strings.TrimSpace(secret); len(secret) >= shortestSecret {
			quoted := strconv.Quote(secret)
			hidden[secret], hidden[quoted[1:len(quoted)-1]] = with, with
		}
	}
	for key, value := range config.Config {
		for _, span := range s.spans(key, value) {
			hide(value[span[0]:span[1]], plugin.Mask)
		}
	}
	for value, placeholder := range config.Values {
		hide(value, placeholder)
	}
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(hidden), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, secret, hidden[secret])
	}
	return Redactor{strings.NewReplacer(pairs...)}
}

// Text returns text without the secrets.
func (r Redactor) Text(text string) string {
	for _, replacer := range r {
		text = replacer.Replace(text)
	}
	return text
}

// With returns a redactor of both configs' secrets.
func (r Redactor) With(other Redactor) Redactor { return slices.Concat(r, other) }

// Faults returns faults without the secrets.
func (r Redactor) Faults(faults plugin.Faults) plugin.Faults {
	var clean plugin.Faults
	for _, f := range faults {
		clean.Add(f.Key, "%s", r.Text(f.Message))
	}
	return clean
}

// Error returns err with a message without the secrets. Its class and cause are kept.
func (r Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	return redactedError{r.Text(err.Error()), err}
}

type redactedError struct {
	message string
	cause   error
}

func (e redactedError) Error() string { return e.message }
func (e redactedError) Unwrap() error { return e.cause }

// Logger returns a logger whose lines are without the secrets.
func (r Redactor) Logger(log *slog.Logger) *slog.Logger {
	return slog.New(redactingHandler{log.Handler(), r})
}

type redactingHandler struct {
	slog.Handler
	redactor Redactor
}

func (h redactingHandler) Handle(ctx context.Context, record slog.Record) error {
	clean := slog.NewRecord(record.Time, record.Level, h.redactor.Text(record.Message), record.PC)
	record.Attrs(func(a slog.Attr) bool {
		clean.AddAttrs(h.attr(a))
		return true
	})
	return h.Handler.Handle(ctx, clean)
}

func (h redactingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	clean := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		clean[i] = h.attr(a)
	}
	return redactingHandler{h.Handler.WithAttrs(clean), h.redactor}
}

func (h redactingHandler) WithGroup(name string) slog.Handler {
	return redactingHandler{h.Handler.WithGroup(name), h.redactor}
}

func (h redactingHandler) attr(a slog.Attr) slog.Attr {
	text := a.Value.Resolve().String()
	if clean := h.redactor.Text(text); clean != text {
		return slog.String(a.Key, clean)
	}
	return a
}
