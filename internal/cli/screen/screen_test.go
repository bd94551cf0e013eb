package screen

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/plugin"
)

type recorder struct {
	sync.Mutex
	text strings.Builder
}

func (r *recorder) Write(p []byte) (int, error) {
	r.Lock()
	defer r.Unlock()
	return r.text.Write(p)
}

func (r *recorder) has(text string) bool {
	r.Lock()
	defer r.Unlock()
	return strings.Contains(r.text.String(), text)
}

func TestBarsComeAndGoAndNoLineIsLost(t *testing.T) {
	out := &recorder{}
	if New(out) != nil {
		t.Fatal("bars are drawn on what is no terminal")
	}
	s := &Screen{out: out, bars: map[string]*bar{}}
	for round, c := range []struct {
		copy plugin.Copy
		want string
	}{
		{plugin.Copy{Name: "orders", Done: 1200, Total: 5000, Unit: "rows"}, "1,200 of ~5,000 rows"},
		{plugin.Copy{Name: "past its estimate", Done: 7000, Total: 5000, Unit: "rows"}, "7,000 rows"},
		{plugin.Copy{Name: "\x1b[2J", Done: 3, Unit: "rows"}, `\x1b[2J`},
	} {
		s.Show(map[string]plugin.Copy{"shop|0": c.copy})
		for deadline := time.Now().Add(time.Minute); !out.has(c.want); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("no bar with %q", c.want)
			}
		}
		fmt.Fprintln(s, "beside a bar", round)
		s.Show(nil)
		fmt.Fprintln(s, "without one", round)
		if !out.has(fmt.Sprintln("beside a bar", round)) || !out.has(fmt.Sprintln("without one", round)) {
			t.Fatalf("a line is lost: %q", out.text.String())
		}
	}
}
