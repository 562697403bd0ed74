package recorder

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/bus"
	"github.com/hookline-dev/hookline/pkg/event"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// maxStamp, five centuries away, leaves room for the end of its partition.
const maxStamp = math.MaxInt64 / 2

// batch is what one transaction stores. It holds only what PostgreSQL will take: the rest is logged and left out.
type batch struct {
	log *slog.Logger

	events     []*arrival
	byStamp    map[int64]*arrival
	outcomes   []outcome
	changes    []*wire.Change
	unreadable []*wire.Unreadable
	newTenants []string

	// sequence is that of the last message.
	sequence uint64
	bytes    int
}

// arrival is an event and the webhooks that it matched.
type arrival struct {
	*wire.Event
	id       pgtype.UUID
	webhooks []pgtype.UUID
}

type outcome struct {
	*wire.Outcome
	webhook pgtype.UUID
}

var statuses = map[wire.State]api.DeliveryStatus{
	wire.State_STATE_PENDING:   api.DeliveryStatusPending,
	wire.State_STATE_SUCCEEDED: api.DeliveryStatusSucceeded,
	wire.State_STATE_DEAD:      api.DeliveryStatusDead,
	wire.State_STATE_CANCELLED: api.DeliveryStatusCancelled,
}

func newBatch(log *slog.Logger) *batch { return &batch{log: log, byStamp: map[int64]*arrival{}} }

func (b *batch) add(msg bus.Message) {
	b.sequence, b.bytes = msg.Sequence, b.bytes+len(msg.Data)
	if msg.Subject == bus.OutcomesSubject {
		var outcomes wire.Outcomes
		if b.accept(msg.Decode(&outcomes)) {
			for _, o := range outcomes.GetOutcomes() {
				b.accept(b.addOutcome(o))
			}
		}
		return
	}
	var matched wire.Batch
	if !b.accept(msg.Decode(&matched)) {
		return
	}
	for _, parcel := range matched.GetParcels() {
		b.accept(b.addParcel(parcel))
	}
	for _, change := range matched.GetChanges() {
		if b.accept(checkChange(change)) {
			b.changes = append(b.changes, change)
		}
	}
	for _, tenant := range matched.GetNewTenants() {
		if b.accept(event.CheckTenant("tenant", tenant)) {
			b.newTenants = append(b.newTenants, tenant)
		}
	}
	b.unreadable = append(b.unreadable, matched.GetUnreadable()...)
}

// sortEvents undoes the interleaving of partitions. PostgreSQL adds a key that is greater than all others without a search.
func (b *batch) sortEvents() {
	slices.SortFunc(b.events, func(x, y *arrival) int { return cmp.Compare(x.GetStamp(), y.GetStamp()) })
}

func (b *batch) accept(err error) bool {
	if err != nil {
		b.log.Error("a malformed record is left out of history", "sequence", b.sequence, "error", err)
	}
	return err == nil
}

func (b *batch) addParcel(parcel *wire.Parcel) error {
	e := parcel.GetEvent()
	id, err := parseID(e.GetId())
	if err := errors.Join(err, checkPlace(e.GetTenant(), e.GetStamp()), event.CheckType("type", e.GetType())); err != nil {
		return err
	}
	a, repeated := b.byStamp[e.GetStamp()]
	if !repeated {
		a = &arrival{Event: e, id: id, webhooks: make([]pgtype.UUID, 0, len(parcel.GetDeliveries()))}
		b.byStamp[e.GetStamp()], b.events = a, append(b.events, a)
	}
	for _, d := range parcel.GetDeliveries() {
		webhook, err := parseID(d.GetWebhookId())
		if b.accept(err) && !slices.Contains(a.webhooks, webhook) {
			a.webhooks = append(a.webhooks, webhook)
		}
	}
	return nil
}

func (b *batch) addOutcome(o *wire.Outcome) error {
	webhook, err := parseID(o.GetWebhookId())
	if err := errors.Join(err, checkPlace(o.GetTenant(), o.GetStamp())); err != nil {
		return err
	}
	if statuses[o.GetState()] == "" {
		return fmt.Errorf("unknown state %d", o.GetState())
	}
	b.outcomes = append(b.outcomes, outcome{o, webhook})
	return nil
}

func checkChange(change *wire.Change) error {
	if r := change.GetRule(); r != nil {
		if _, err := parseID(r.GetWebhookId()); err != nil {
			return err
		}
	}
	return checkPlace(change.GetTenant(), change.GetStamp())
}

func checkPlace(tenant string, stamp int64) error {
	if stamp <= 0 || stamp > maxStamp {
		return fmt.Errorf("stamp %d is out of range", stamp)
	}
	return event.CheckTenant("tenant", tenant)
}

// parseID returns pgx's own type, which it encodes without going through text.
func parseID(id string) (pgtype.UUID, error) {
	parsed, err := uuid.Parse(id)
	return pgtype.UUID{Bytes: parsed, Valid: true}, err
}

// tenants returns those that the batch has records of.
func (b *batch) tenants() map[string]bool {
	tenants := map[string]bool{}
	for _, a := range b.events {
		tenants[a.GetTenant()] = true
	}
	for _, o := range b.outcomes {
		tenants[o.GetTenant()] = true
	}
	for _, c := range b.changes {
		tenants[c.GetTenant()] = true
	}
	for _, u := range b.unreadable {
		tenants[address(u).GetTenant()] = true
	}
	for _, tenant := range b.newTenants {
		tenants[tenant] = true
	}
	return tenants
}
