// Package rules holds one partition's tenants, matching rules and enforced schemas, as of one place in the events stream.
package rules

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/rule"
	"github.com/hookline-dev/hookline/pkg/schema"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const concurrentSaves = 16

// Table is not safe for concurrent use.
type Table struct {
	bus       *bus.Bus
	partition int

	tenants map[string]bool
	// webhooks are in the order of their ids, as a [rule.Trial] needs them.
	webhooks   map[audience][]webhook
	shortlists shortlists
	schemas    map[string]*schema.Enforcer
	// entries and unsaved are by subject in the rules stream.
	entries map[string]*entry
	unsaved map[string]*wire.Change
}

type audience struct {
	tenant   string
	testMode bool
}

type webhook struct {
	rule *rule.Rule
	// delivery is the same for every event, and is never changed.
	delivery *wire.Delivery
}

// entry outlives a deletion, so that an older change that comes late is still known to be older.
type entry struct {
	version  int64
	sequence uint64
}

// Load reads a partition's stored rules. All before the position that it returns is done.
func Load(ctx context.Context, b *bus.Bus, partition int) (*Table, *wire.Position, error) {
	t := &Table{
		bus: b, partition: partition,
		tenants: map[string]bool{}, webhooks: map[audience][]webhook{}, schemas: map[string]*schema.Enforcer{},
		entries: map[string]*entry{}, unsaved: map[string]*wire.Change{},
	}
	position := &wire.Position{}
	last, err := b.Last(ctx, bus.Rules, bus.RulesFilter(partition))
	if errors.Is(err, bus.ErrNotFound) {
		return t, position, nil
	}
	if err != nil {
		return nil, nil, err
	}
	reader := b.Follow(ctx, bus.Rules, 0, bus.RulesFilter(partition))
	defer reader.Close()
	for read := uint64(0); read < last.Sequence; {
		msgs, err := reader.Next(ctx)
		if err != nil {
			return nil, nil, err
		}
		for _, msg := range msgs {
			var stored wire.StoredRule
			if err := msg.Decode(&stored); err != nil {
				return nil, nil, err
			}
			t.apply(msg.Subject, stored.GetChange())
			t.entries[msg.Subject].sequence, read = msg.Sequence, msg.Sequence
			position = Later(position, stored.GetPosition())
		}
	}
	return t, position, nil
}

// Later returns the further of two positions.
func Later(a, b *wire.Position) *wire.Position {
	if b.GetSequence() > a.GetSequence() {
		return b
	}
	return a
}

// Apply takes a change in, unless a newer one is known. It is not stored until [Table.Save].
func (t *Table) Apply(change *wire.Change) (applied bool) {
	subject := bus.TenantRuleSubject(t.partition, change.GetTenant())
	if r := change.GetRule(); r != nil {
		subject = bus.WebhookRuleSubject(t.partition, change.GetTenant(), r.GetWebhookId())
	}
	if eventType := change.GetEventType(); eventType != nil {
		subject = bus.TypeRuleSubject(t.partition, eventType.GetName())
	}
	if applied = t.apply(subject, change); applied {
		t.unsaved[subject] = change
	}
	return applied
}

func (t *Table) apply(subject string, change *wire.Change) (applied bool) {
	known, replaces := t.entries[subject]
	if !replaces {
		known = &entry{}
		t.entries[subject] = known
	} else if change.GetVersion() <= known.version {
		return false
	}
	known.version = change.GetVersion()

	switch eventType := change.GetEventType(); {
	case eventType != nil:
		t.schemas[eventType.GetName()] = schema.Enforce(eventType.GetName(), eventType.GetEnforcedSchema())
	case change.GetRule() != nil:
		t.applyWebhook(change, replaces)
	default:
		t.tenants[change.GetTenant()] = !change.GetDeleted()
	}
	return true
}

func (t *Table) applyWebhook(change *wire.Change, replaces bool) {
	r := change.GetRule()
	t.shortlists = shortlists{}
	if replaces {
		// The id may have been in the other mode, before an erasure.
		t.remove(audience{change.GetTenant(), false}, r.GetWebhookId())
		t.remove(audience{change.GetTenant(), true}, r.GetWebhookId())
	}
	if !change.GetDeleted() {
		to := audience{change.GetTenant(), r.GetTestMode()}
		at, _ := slices.BinarySearchFunc(t.webhooks[to], r.GetWebhookId(), func(w webhook, id string) int {
			return strings.Compare(w.rule.GetWebhookId(), id)
		})
		t.webhooks[to] = slices.Insert(t.webhooks[to], at, webhook{rule: &rule.Rule{Rule: r}, delivery: &wire.Delivery{
			WebhookId: r.GetWebhookId(), WebhookVersion: change.GetVersion(), WebhookName: r.GetWebhookName(),
		}})
	}
}

func (t *Table) remove(from audience, id string) {
	t.webhooks[from] = slices.DeleteFunc(t.webhooks[from], func(w webhook) bool { return w.rule.GetWebhookId() == id })
	if len(t.webhooks[from]) == 0 {
		delete(t.webhooks, from)
	}
}

// Unsaved reports whether a change has been applied since the last [Table.Save].
func (t *Table) Unsaved() bool { return len(t.unsaved) > 0 }

// Save stores the applied changes. Everything up to done must be on disk, and no event may lie
// between there and the changes: a new owner then resumes at done with the right rules,
// however many of them were stored. It fails with [bus.ErrConflict] if there is such an owner already.
func (t *Table) Save(ctx context.Context, done *wire.Position) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentSaves)
	for subject, change := range t.unsaved {
		known := t.entries[subject]
		group.Go(func() (err error) {
			msg := bus.NewMessage(subject, &wire.StoredRule{Change: change, Position: done})
			known.sequence, err = t.bus.Append(ctx, bus.IfLast(msg, known.sequence))
			return err
		})
	}
	clear(t.unsaved)
	return group.Wait()
}

// HasTenant reports whether a tenant exists.
func (t *Table) HasTenant(id string) bool { return t.tenants[id] }

// AssumeTenant makes a tenant exist, until the registry's own change arrives.
func (t *Table) AssumeTenant(id string) { t.tenants[id] = true }

// CheckSchema refuses an event that breaks the schema of an enforced type.
func (t *Table) CheckSchema(e *wire.Event) error { return t.schemas[e.GetType()].Check(e.GetData()) }

// Match returns a delivery for each webhook that wants an event. They are shared, and must not be changed.
func (t *Table) Match(e *wire.Event) []*wire.Delivery {
	var deliveries []*wire.Delivery
	trial := rule.Trial{Event: e}
	to := audience{e.GetTenant(), e.GetTestMode()}
	for _, w := range t.shortlists.of(topic{to, e.GetType()}, t.webhooks[to]) {
		// Why a filter failed is worked out again by history, for whoever asks.
		if verdict, _ := trial.Judge(w.rule); verdict == rule.Match {
			deliveries = append(deliveries, w.delivery)
		}
	}
	return deliveries
}
