//go:build integration

package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/millrace-cdc/millrace/test/rig"
)

// browser is a tab of Chromium. It has no mouse: whatever a test does can be done by keyboard.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// newBrowser fails the test if a page throws, or does what its policy forbids.
func newBrowser(t *testing.T) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(rig.Chromium(t)), chromedp.WindowSize(1280, 900),
		chromedp.StartTimeout(rig.Patience), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("force-prefers-reduced-motion", true))
	if os.Geteuid() == 0 { // Chromium has no sandbox for root
		options = append(options, chromedp.NoSandbox)
	}
	allocator, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		listening.Wait()
	})
	rig.Must(t, chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for m, err := range messages {
			if err == nil && (m.Type == chromedp.ConsoleException || m.Type == "error" && !strings.Contains(m.Text, "Failed to load resource")) {
				t.Errorf("the page reports: %s", m.Text)
			}
		}
	})
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	rig.Must(b.t, chromedp.Do(ctx, steps...))
}

// until waits for a JavaScript function to return true.
func (b browser) until(what, function string, args ...any) {
	b.t.Helper()
	list, err := json.Marshal(append([]any{}, args...))
	rig.Must(b.t, err)
	rig.Eventually(b.t, what, func() error {
		done, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf("Boolean((%s)(...%s))", function, list)))
		if err == nil && !done {
			err = fmt.Errorf("the page says:\n%.3000s", b.text())
		}
		return err
	})
}

func (b browser) text() string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText")) // empty while a page loads
	return text
}

func (b browser) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

// sees waits for each text.
func (b browser) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.seesIn("body", regexp.QuoteMeta(text))
	}
}

// seesIn waits for an element whose text matches a pattern.
func (b browser) seesIn(selector, pattern string) {
	b.t.Helper()
	b.until(pattern+" in "+selector, "(selector, pattern) => [...document.querySelectorAll(selector)].some((e) => new RegExp(pattern).test(e.innerText))", selector, pattern)
}

// press hits Enter on the last link or button that has the label as one of its lines.
func (b browser) press(label string) {
	b.t.Helper()
	b.until("the control "+label, `(label) => {
		const control = [...document.querySelectorAll('a, button, summary')].findLast((e) => !e.ariaDisabled && e.innerText.split('\n').some((line) => line === label));
		control?.focus();
		return control && control === document.activeElement;
	}`, label)
	b.do(chromedp.KeyEvent(kb.Enter))
}

// fill replaces what a field holds, as pasting does.
func (b browser) fill(selector, text string) {
	b.t.Helper()
	b.until("the field "+selector, `(selector, text) => {
		const field = document.querySelector(selector);
		field?.focus();
		field?.select();
		return field && document.execCommand('insertText', false, text) && field.value === text;
	}`, selector, text)
}

// set finds an option of the form, and types its value.
func (b browser) set(key, value string) {
	b.t.Helper()
	b.fill("[type=search]", key)
	field := fmt.Sprintf("[name=%q]", key)
	b.until("the option "+key, `(selector) => {
		const field = document.querySelector(selector);
		field?.focus();
		field?.select?.();
		return field;
	}`, field)
	b.do(chromedp.KeyEvent(value))
	b.until("the value of "+key, "(selector, value) => document.querySelector(selector).value === value", field, value)
}
