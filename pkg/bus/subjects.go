package bus

import (
	"hash/fnv"
	"strconv"
	"strings"
)

// Subjects that do not depend on a partition.
const (
	// EventsPrefix is followed by <tenant>.<mode>.<type>. It is all that producers may publish to.
	EventsPrefix = "hookline.events."
	// DeadLettersPrefix is followed by "delivery.<tenant>", "unreadable.<tenant>" or, without a valid tenant, "unreadable".
	DeadLettersPrefix = "hookline.deadletters."
	// NoticesPrefix is followed by the notice's type, less "hookline.".
	NoticesPrefix = "hookline.notices."
	// WebhooksPrefix is followed by the webhook's id, and carries a wire.Webhook.
	WebhooksPrefix = "hookline.webhooks."
	// WaitingPrefix is followed by a tier's name, and carries a wire.Batch.
	WaitingPrefix = "hookline.waiting."
	// AllMatchedSubjects matches every partition's [MatchedSubject].
	AllMatchedSubjects = deliveriesPrefix + "*.matched"
	// OutcomesSubject carries wire.Outcomes.
	OutcomesSubject = deliveriesPrefix + "outcomes"
	// ProbeSubject takes a wire.Probe as a request, and answers with a wire.Attempt.
	ProbeSubject = "hookline.probe"

	intakePrefix     = "hookline.intake."
	rulesPrefix      = "hookline.rules."
	deliveriesPrefix = "hookline.deliveries."
	parkedPrefix     = "hookline.parked."
	statePrefix      = "hookline.state."
)

// InboxPrefix starts the subjects on which a service gets its replies.
func InboxPrefix(service string) string { return "_INBOX_hookline_" + service }

// Partition returns a tenant's partition, by the same hash as the broker's subject transform.
func (b *Bus) Partition(tenant string) int {
	h := fnv.New32a()
	_, _ = h.Write([]byte(tenant)) // A hash takes every write.
	return int(h.Sum32() % uint32(b.Partitions()))
}

// IntakeSubject carries a wire.Intake from the registry into the events stream.
func IntakeSubject(partition int) string { return of(intakePrefix, partition, "registry") }

// EventsFilter matches all of a partition in the events stream.
func EventsFilter(partition int) string { return of(intakePrefix, partition, ">") }

// PublishedSubject undoes the transform of the events stream: it returns the subject that
// a producer used, or false if the message is the registry's.
func PublishedSubject(stored string) (string, bool) {
	_, rest, ok := strings.Cut(stored, ".published.")
	return EventsPrefix + rest, ok
}

// TenantRuleSubject carries the wire.StoredRule of a tenant itself.
func TenantRuleSubject(partition int, tenant string) string {
	return of(rulesPrefix, partition, tenant)
}

// WebhookRuleSubject carries the wire.StoredRule of a webhook.
func WebhookRuleSubject(partition int, tenant, webhookID string) string {
	return of(rulesPrefix, partition, tenant+"."+webhookID)
}

// TypeRuleSubject carries the wire.StoredRule of a type in the catalogue. No tenant's id has a "~".
func TypeRuleSubject(partition int, eventType string) string {
	return of(rulesPrefix, partition, "~types."+eventType)
}

// RulesFilter matches all of a partition in the rules stream.
func RulesFilter(partition int) string { return of(rulesPrefix, partition, ">") }

// MatchedSubject carries a wire.Batch from fan-out, to the dispatcher and to history.
func MatchedSubject(partition int) string { return of(deliveriesPrefix, partition, "matched") }

// DueSubject carries a wire.Batch of retries or replays, which history knows already.
func DueSubject(partition int) string { return of(deliveriesPrefix, partition, "due") }

// DeliveriesFilter matches a partition's work in the deliveries stream.
func DeliveriesFilter(partition int) string { return of(deliveriesPrefix, partition, "*") }

// ParkedSubject carries a wire.Batch of one lane's backlog.
func ParkedSubject(partition int, lane string) string { return of(parkedPrefix, partition, lane) }

var streamsByPrefix = map[string]Stream{
	EventsPrefix: Events, intakePrefix: Events, rulesPrefix: Rules, WebhooksPrefix: Webhooks, deliveriesPrefix: Deliveries,
	WaitingPrefix: Waiting, parkedPrefix: Parked, DeadLettersPrefix: DeadLetters, NoticesPrefix: Notices, statePrefix: State,
}

// streamOf returns the stream that stores a subject, which its first two tokens decide.
func streamOf(subject string) Stream {
	const first = len("hookline.")
	return streamsByPrefix[subject[:first+strings.IndexByte(subject[first:], '.')+1]]
}

func of(prefix string, partition int, rest string) string {
	return prefix + strconv.Itoa(partition) + "." + rest
}
