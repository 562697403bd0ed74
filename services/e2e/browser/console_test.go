//go:build browser

package browser_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/services/e2e/harness"
	"github.com/hookline-dev/hookline/services/e2e/systest"
)

func TestAnOperatorGoesFromAnEventsIDToItsCause(t *testing.T) {
	t.Parallel()
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	s := systest.Start(t, harness.Config{RetrySpeedup: 1000, Env: []string{"HOOKLINE_TRACE_URL=https://traces.example.com/{traceId}"}})
	acme, broken, sound := s.Tenant("acme"), s.Receiver(), s.Receiver()
	broken.Answer(refuseWithMarkup)
	acme.Webhook(broken.URL, harness.JSON{"name": markup, "retry": harness.JSON{"waits": []string{"1s"}}})
	acme.Webhook(sound.URL, harness.JSON{"name": "Warehouse"})
	acme.Webhook(sound.URL, harness.JSON{"name": "Accounts", "eventTypes": []string{"invoice.*"}})
	id := acme.WithHeader("traceparent", "00-"+traceID+"-00f067aa0ba902b7-01").Publish("order.paid", "{}")
	s.NATS().Send("hookline.events.acme.live.order.torn", markup)
	awaitDead(acme, 1)
	systest.AwaitGet(s.API(), "/v1/dead-letters", func(l api.DeadLetterList) bool { return len(l.Data) == 2 })
	systest.AwaitGet(acme, "/v1/deliveries?status=succeeded", func(l api.DeliveryList) bool { return len(l.Data) == 1 })

	b := newBrowser(t).strict()
	b.open(s.Registries[0].URL + "/console")
	b.fill("Key", s.AdminKey)
	b.follow("Sign in")
	b.sees("Fan-out", "Dispatch", "History", markup, "The endpoint answered 503")
	assert.Empty(t, eval[string](b, `document.cookie`))

	run(b, "the search", chromedp.Click(chromedp.CSS("[type=search]")))
	b.paste(id)
	b.load("searching", chromedp.KeyEvent(kb.Enter))
	b.sees("matched to 2 webhooks", markup+"\nFailed", "The endpoint answered 503", "Warehouse\nSucceeded", "Accounts\nNot sent")
	assert.Equal(t, "https://traces.example.com/"+traceID, eval[string](b, `document.querySelector("a[target]").href`))
	b.follow("2 attempts")
	b.sees("Attempt 2", "Its log should say more")

	b.follow("Dead letters")
	b.follow("order.torn")
	b.sees("Unreadable", markup)
	b.follow("Discard")
	b.follow("Discard it")
	broken.Answer(nil)
	b.follow("Replay all")
	b.await("The replay is done")
	assert.Equal(t, id, broken.Await(3)[2].ID())
	b.follow("Dead letters")
	b.sees("No dead letters")
}

func TestDevPrintsALinkThatOpensTheConsole(t *testing.T) {
	t.Parallel()
	dev := systest.NewCLI(t).Start("dev", "--listen=:0", "--ops-listen=:0", "--nats-listen=:0")
	printed := dev.AwaitOutput(`(?s)Console +(\S+).*Admin key +(\S+)\n`)
	assert.NotContains(t, printed[1], printed[2])

	b := newBrowser(t).strict()
	b.open(printed[1])
	b.sees("Overview", "No webhook is failing")
	assert.NotContains(t, eval[string](b, `location.href`), "ticket")
}
