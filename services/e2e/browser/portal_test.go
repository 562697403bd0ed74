//go:build browser

package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/signing"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func refuseWithMarkup(w http.ResponseWriter, _ harness.Request) {
	http.Error(w, markup, http.StatusServiceUnavailable)
}

func TestACustomerGoesFromLinkToWebhookToFailureToReplay(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{RetrySpeedup: 1000})
	acme, receiver := s.Tenant("acme"), s.Receiver()
	systest.AwaitGet(acme, "/v1/events/"+acme.Publish("order.paid", "{}"), func(api.Event) bool { return true })
	b := newBrowser(t).strict()

	b.open(linkFor(acme))
	b.follow("Add your first webhook")
	b.fill("Endpoint URL", "not a URL")
	b.fill("Name", markup)
	b.click("order.paid")
	b.click("OAuth 2.0")
	b.sees("Token URL")
	b.click("Standard Webhooks")
	require.NotContains(t, b.text(), "Token URL")
	b.click("Advanced")
	b.fill("Waits between attempts", "1s")
	b.follow("Add the webhook")
	assert.Equal(t, "url", eval[string](b, `document.querySelector("[aria-invalid][autofocus]").name`))
	b.fill("Endpoint URL", receiver.URL)
	b.follow("Add the webhook")

	b.click("Copy")
	b.await("Copied")
	secret := eval[string](b, `getSelection().toString()`)
	key, err := signing.ParseKey(secret)
	require.NoError(t, err)
	b.reload()
	b.sees(markup, "order.paid", "Nothing has been sent yet")
	require.NotContains(t, b.text(), secret)
	b.follow("Send a test")
	b.sees("The test arrived")
	test := receiver.Await(1)[0]
	require.NoError(t, key.Verify(test.Header, test.Body, test.At))

	receiver.Answer(refuseWithMarkup)
	data := fmt.Sprintf(`{"id":9007199254740993,"price":1.10,"note":%q}`, markup)
	ids := []string{acme.Publish("order.paid", data), acme.Publish("order.paid", data), acme.Publish("order.paid", data)}
	awaitDead(acme, len(ids))
	b.follow("Deliveries")
	b.fill("Event ID", ids[0])
	b.follow("Filter")
	b.follow("order.paid")
	b.sees("The endpoint answered 503 Service Unavailable.", "Attempt 2", "No retries are left", markup, `"id": 9007199254740993`, "1.10")
	delivery := eval[string](b, `location.href`)
	b.follow("Exact bytes")
	assert.Equal(t, data, b.text())
	b.open(delivery)

	// The page must first show the replay as under way, to prove that it then changes by itself.
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	receiver.Answer(func(http.ResponseWriter, harness.Request) { <-held })
	b.follow("Replay")
	b.sees("Waiting to be sent")
	release()
	b.await("200 OK")

	b.load("the webhook", chromedp.Click(chromedp.CSS(".heading a")))
	b.follow("Replay")
	b.await("The replay is done")
	b.sees("Sent again\n2")
	systest.AwaitGet(acme, "/v1/deliveries?status=succeeded", func(l api.DeliveryList) bool { return len(l.Data) == len(ids) })
	b.follow("Webhooks")
	b.load("the webhook", chromedp.Click(chromedp.CSS("a.row")))
	b.await("Attempts\n9\nSucceeded\n33.3%", b.reload)
	b.sees("Healthy")
}

func TestThePortalWorksInAListedFrameAndKeepsTwoLinksApart(t *testing.T) {
	t.Parallel()
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><iframe width=1200 height=800 src=%q></iframe>`, r.FormValue("link"))
	}))
	defer host.Close()
	listed := strings.Replace(host.URL, "127.0.0.1", "localhost", 1) // This is another site than the registry's.
	s := systest.Start(t, harness.Config{Env: []string{"HOOKLINE_PORTAL_FRAME_ORIGINS=" + listed, "HOOKLINE_LOG_LEVEL=debug"}})
	live, receiver := s.Tenant("acme"), s.Receiver()
	test := live.InTestMode()
	hook := test.Webhook(receiver.URL, harness.JSON{"name": "For tests"})
	testLink, liveLink := linkFor(test), linkFor(live)

	framed := newBrowser(t)
	framed.open(listed + "?link=" + testLink + "webhooks/" + hook.ID)
	inFrame := func() chromedp.QueryOption {
		return chromedp.FromNode(run(framed, "the frame", chromedp.Nodes(chromedp.CSS("iframe")))[0])
	}
	assert.Contains(t, run(framed, "the banner", chromedp.Text(chromedp.CSS(".test-banner"), inFrame())), "TEST MODE")

	other := framed.newTab().strict()
	other.open(liveLink)
	other.sees("No webhooks yet", "LIVE")
	require.NotContains(t, other.text(), "TEST")
	other.open(liveLink + "webhooks/" + hook.ID)
	other.sees("Not found")
	assert.NotContains(t, eval[string](other, `document.referrer`), "/portal/")
	other.follow("Back to the start")
	assert.Equal(t, s.Registries[0].URL+"/", eval[string](other, `document.referrer`))
	require.NoError(t, chromedp.Cancel(other.ctx))

	run(framed, "pause", chromedp.Click(chromedp.CSS(`button[name=paused]`), inFrame()))
	systest.AwaitGet(test, "/v1/webhooks/"+hook.ID, func(w api.Webhook) bool { return w.Paused })

	messages := chromedp.Console(framed.ctx)
	framed.open(host.URL + "?link=" + testLink)
	run(framed, "the refusal of a frame that is not listed", chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		stop := context.AfterFunc(ctx, func() { _ = chromedp.Cancel(framed.ctx) })
		defer stop()
		for m, err := range messages {
			if err != nil || strings.Contains(m.Text, "frame-ancestors") {
				return err
			}
		}
		return ctx.Err()
	}))

	log := s.Registries[0].Log()
	assert.Contains(t, log, "/portal/{token}/webhooks")
	assert.NotContains(t, log, path.Base(testLink))
}

func TestThePortalWorksOnAPhoneByKeyboardWithoutScripts(t *testing.T) {
	t.Parallel()
	s := systest.Start(t, harness.Config{})
	acme, receiver := s.Tenant("acme"), s.Receiver()
	receiver.Answer(refuseWithMarkup)
	b := newBrowser(t).strict()
	run(b, "a phone", chromedp.EmulateViewport(360, 740))
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	require.NoError(t, err)
	fits := func() {
		t.Helper()
		assert.Zero(t, eval[int](b, `[...document.querySelectorAll("html, .card")].filter(e => e.scrollWidth > e.clientWidth).length`), b.text())
	}
	tabTo := func(selector string) {
		t.Helper()
		for presses := 0; !eval[bool](b, fmt.Sprintf(`document.activeElement.matches(%q)`, selector)); presses++ {
			require.Less(t, presses, 40, "Tab does not reach %s", selector)
			run(b, "Tab", chromedp.KeyEvent(kb.Tab))
		}
	}
	enter := func(selector string) {
		t.Helper()
		tabTo(selector)
		b.load(selector, chromedp.KeyEvent(kb.Enter))
		fits()
	}

	b.open(linkFor(acme))
	enter(".primary")
	tabTo("#url")
	b.paste(receiver.URL + "/" + strings.Repeat("long", 15))
	tabTo(`[value="*"]`)
	run(b, "ticking", chromedp.KeyEvent(" "))
	enter(".primary")
	b.sees("whsec_")

	acme.Publish(strings.Repeat("a.long_type", 8), "{}")
	systest.AwaitGet(acme, "/v1/deliveries", func(l api.DeliveryList) bool { return len(l.Data) == 1 && l.Data[0].AttemptCount > 0 })
	enter(".primary")
	b.sees("Failing for")
	enter("a.row")
	b.sees("Retrying", "Next retry in", markup)
	enter(".back")
	enter(`nav a[href$="/webhooks"]`)
}
