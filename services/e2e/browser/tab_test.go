//go:build browser

// Package browser_test walks through the portal and the console in Chromium.
package browser_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

// markup would add an element and run a script, wherever it was not escaped.
const markup = `</title></pre></textarea>"'><img id=injected src=x onerror=alert(1)>`

// tab finds things by their words, and works them with mouse and keys.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// newBrowser starts a Chromium that can reach only this machine, and that gives a frame no cookies.
func newBrowser(t *testing.T) tab {
	t.Helper()
	ctx, cancel := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoSandbox, chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("test-third-party-cookie-phaseout", true),
		// This keeps a frame in its page's process, where a query can reach it.
		chromedp.Flag("disable-site-isolation-trials", true))...)
	t.Cleanup(cancel)
	return tab{t, ctx}.newTab()
}

// newTab opens another tab of the same browser.
func (b tab) newTab() tab {
	b.t.Helper()
	ctx, cancel := chromedp.NewContext(b.ctx)
	b.t.Cleanup(cancel)
	require.NoError(b.t, chromedp.Do(ctx))
	return tab{b.t, ctx}
}

// strict fails the test if a page breaks its content security policy, or a script throws.
func (b tab) strict() tab {
	ctx, cancel := context.WithCancel(b.ctx)
	messages := chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			assert.False(b.t, m.IsException() || m.Source == "security", "the browser says: %v", m)
		}
	})
	b.t.Cleanup(func() {
		cancel()
		reading.Wait()
	})
	return b
}

func run[T any](b tab, what string, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err, what)
	return result
}

func eval[T any](b tab, expression string) T {
	b.t.Helper()
	return run(b, expression, chromedp.Evaluate[T](expression))
}

// load does what leads to another page, and waits for that.
func (b tab) load(what string, action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, what, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.RunResponse(ctx, action)
		return err
	}))
	require.False(b.t, eval[bool](b, `document.getElementById("injected") !== null`), "markup came alive after %s", what)
}

func (b tab) open(url string) {
	b.t.Helper()
	b.load(url, chromedp.Navigate(url))
}

func named(elements, words string) string {
	return fmt.Sprintf(`(//*[%s][starts-with(normalize-space(), %q)])[last()]`, elements, words)
}

// follow clicks the last link or button that starts with these words, and waits for the next page.
func (b tab) follow(words string) {
	b.t.Helper()
	b.load(words, chromedp.Click(named("self::a or self::button", words)))
}

// click works something that stays on the page.
func (b tab) click(words string) {
	b.t.Helper()
	run(b, words, chromedp.Click(named("self::label or self::button or self::summary", words)))
}

// fill replaces the text in the field that has this label.
func (b tab) fill(label, text string) {
	b.t.Helper()
	b.click(label)
	eval[any](b, `document.activeElement.select()`)
	b.paste(text)
}

// paste is much quicker than a key for each character.
func (b tab) paste(text string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	require.NoError(b.t, err)
}

func (b tab) text() string {
	b.t.Helper()
	return eval[string](b, `document.body.innerText`)
}

// sees requires that the page shows each of these.
func (b tab) sees(texts ...string) {
	b.t.Helper()
	shown := b.text()
	for _, text := range texts {
		require.Contains(b.t, shown, text)
	}
}

// await waits until the page shows some text, calling meanwhile between looks.
func (b tab) await(text string, meanwhile ...func()) {
	b.t.Helper()
	systest.Await(b.t, func() error {
		shown := b.text()
		if strings.Contains(shown, text) {
			return nil
		}
		for _, do := range meanwhile {
			do()
		}
		return fmt.Errorf("%q is not in: %s", text, shown)
	})
}

func (b tab) reload() { b.load("reload", chromedp.Reload()) }

func linkFor(tenant systest.API) string {
	return systest.Call[api.PortalLink](tenant, "POST", "/v1/portal-links", nil).URL
}

func awaitDead(tenant systest.API, count int) {
	systest.AwaitGet(tenant, "/v1/deliveries?status=dead", func(l api.DeliveryList) bool { return len(l.Data) == count })
}
