// Package screen keeps progress bars below the lines that are written to a terminal.
package screen

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/millrace-cdc/millrace/internal/cli/output"
	"github.com/millrace-cdc/millrace/plugin"
)

const (
	// steps is a bar's length. It is never filled, since totals are estimates.
	steps = 1000
	// maxBars leaves room for the lines above them.
	maxBars = 10
)

// Screen is a writer of whole lines. It is safe for concurrent use.
type Screen struct {
	out io.Writer

	mu sync.Mutex
	// progress is nil while there is no bar, and lines then go straight out.
	progress *mpb.Progress
	bars     map[string]*bar
}

type bar struct {
	*mpb.Bar
	now atomic.Pointer[plugin.Copy]
}

// New returns a screen on out, or nil if that is no terminal that can draw bars.
func New(out io.Writer) *Screen {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &Screen{out: out, bars: map[string]*bar{}}
}

func (s *Screen) Write(lines []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress != nil {
		return s.progress.Write(lines)
	}
	return s.out.Write(lines)
}

// Show draws a bar for each of the copies, by the name of who makes it, and takes away the others.
func (s *Screen) Show(copies map[string]plugin.Copy) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, b := range s.bars {
		if _, still := copies[name]; !still {
			b.Abort(true)
			delete(s.bars, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(copies)) {
		now := copies[name]
		if s.bars[name] == nil && len(s.bars) < maxBars {
			s.bars[name] = s.add(name, now)
		}
		if b := s.bars[name]; b != nil {
			b.now.Store(&now)
			b.SetCurrent(min(steps*min(now.Done, now.Total)/max(now.Total, 1), steps-1))
		}
	}
	if len(s.bars) == 0 && s.progress != nil {
		s.progress.Wait()
		s.progress = nil
	}
}

func (s *Screen) add(name string, now plugin.Copy) *bar {
	if s.progress == nil {
		s.progress = mpb.New(mpb.WithOutput(s.out), mpb.WithAutoRefresh())
	}
	b := &bar{}
	b.now.Store(&now)
	b.Bar = s.progress.AddBar(steps,
		mpb.PrependDecorators(decor.Any(func(decor.Statistics) string { return output.Plain(name + "  " + b.now.Load().Name) }, decor.WCSyncSpaceR)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return Amount(*b.now.Load()) }, decor.WCSyncSpace)))
	return b
}

// Amount words how much of a copy is done, such as "1,200 of ~5,000 rows".
func Amount(c plugin.Copy) string {
	if c.Total > c.Done {
		return output.Plain(fmt.Sprintf("%s of ~%s %s", humanize.Comma(c.Done), humanize.Comma(c.Total), c.Unit))
	}
	return output.Plain(humanize.Comma(c.Done) + " " + c.Unit)
}
