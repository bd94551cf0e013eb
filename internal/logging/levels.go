package logging

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
)

// Root is the name of the logger above all others.
const Root = "root"

// Limits on the names that Set may add.
const (
	maxLoggers    = 1000
	maxNameLength = 512
)

// ErrLevel is the error of a level that does not exist.
var ErrLevel = errors.New("use one of ALL, TRACE, DEBUG, INFO, WARN, ERROR, FATAL and OFF")

type namedLevel struct {
	name  string
	level slog.Level
}

// namedLevels are log4j's levels, in rising order.
var namedLevels = []namedLevel{
	{"ALL", math.MinInt32}, {"TRACE", slog.LevelDebug - 4}, {"DEBUG", slog.LevelDebug}, {"INFO", slog.LevelInfo},
	{"WARN", slog.LevelWarn}, {"ERROR", slog.LevelError}, {"FATAL", slog.LevelError + 4}, {"OFF", math.MaxInt32},
}

func nameOf(level slog.Level) string {
	name := namedLevels[0].name
	for _, named := range namedLevels {
		if named.level <= level {
			name = named.name
		}
	}
	return name
}

// Level is a logger's level, under log4j's name.
type Level struct {
	Name string
	// Modified is when Set last changed it; zero if never.
	Modified time.Time
}

// Levels are the levels of the loggers, by name. As in log4j, "a.b" is below "a",
// and everything is below [Root]. It is safe for concurrent use.
type Levels struct {
	mu      sync.Mutex
	loggers map[string]*logger
}

type logger struct {
	slog.LevelVar
	modified time.Time
}

func newLevels() *Levels { return &Levels{loggers: map[string]*logger{Root: {}}} }

func (l *Levels) register(name string) slog.Leveler {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(name)
	return l.loggers[name]
}

// add gives a new logger the level of the nearest one above it.
func (l *Levels) add(name string) {
	nearest := name
	for l.loggers[nearest] == nil {
		if dot := strings.LastIndex(nearest, "."); dot >= 0 {
			nearest = nearest[:dot]
		} else {
			nearest = Root
		}
	}
	if nearest != name {
		l.loggers[name] = &logger{}
		l.loggers[name].Set(l.loggers[nearest].Level())
	}
}

// All returns the loggers that are in use or have been set.
func (l *Levels) All() map[string]Level {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := map[string]Level{}
	for name, logger := range l.loggers {
		all[name] = Level{nameOf(logger.Level()), logger.modified}
	}
	return all
}

// Set gives a level, such as "DEBUG", to a logger and all below it, and returns their names, sorted.
func (l *Levels) Set(name, level string) ([]string, error) {
	i := slices.IndexFunc(namedLevels, func(n namedLevel) bool { return strings.EqualFold(n.name, level) })
	if i < 0 {
		return nil, fmt.Errorf("%.50q is not a log level: %w", level, ErrLevel)
	}
	if strings.EqualFold(name, Root) {
		name = Root
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.loggers[name] == nil && (len(l.loggers) >= maxLoggers || len(name) > maxNameLength) {
		return nil, fmt.Errorf("there can be %d loggers, with names of up to %d bytes: set the level of one above it", maxLoggers, maxNameLength)
	}
	l.add(name)
	var names []string
	for candidate, logger := range l.loggers {
		if name != Root && !strings.HasPrefix(candidate+".", name+".") {
			continue
		}
		if names = append(names, candidate); logger.Level() != namedLevels[i].level {
			logger.Set(namedLevels[i].level)
			logger.modified = time.Now()
		}
	}
	slices.Sort(names)
	return names, nil
}
