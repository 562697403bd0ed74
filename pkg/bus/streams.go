package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/hookline-dev/hookline/pkg/health"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// Stream is the name of one of Hookline's streams. docs/architecture.md says what each holds.
type Stream string

// The streams.
const (
	Events      Stream = "HOOKLINE_EVENTS"
	Rules       Stream = "HOOKLINE_RULES"
	Webhooks    Stream = "HOOKLINE_WEBHOOKS"
	Deliveries  Stream = "HOOKLINE_DELIVERIES"
	Waiting     Stream = "HOOKLINE_WAITING"
	Parked      Stream = "HOOKLINE_PARKED"
	DeadLetters Stream = "HOOKLINE_DEAD_LETTERS"
	Notices     Stream = "HOOKLINE_NOTICES"
	State       Stream = "HOOKLINE_STATE"
)

// AllStreams lists the streams in the order that an event meets them.
func AllStreams() []Stream {
	return []Stream{Events, Rules, Webhooks, Deliveries, Waiting, Parked, DeadLetters, Notices, State}
}

const (
	// retryWindow is how long an inner stream recognises a write that is tried again.
	retryWindow = 30 * time.Second
	// Operators' copies may be dropped, oldest first, because PostgreSQL has the record.
	copiesMaxAge        = 30 * 24 * time.Hour
	deadLettersMaxBytes = 1 << 30
	noticesMaxBytes     = 64 << 20
)

func (s Stream) config(partitions int) jetstream.StreamConfig {
	c := jetstream.StreamConfig{Name: string(s), Storage: jetstream.FileStorage, Replicas: 1, Duplicates: retryWindow}
	switch s {
	case Events:
		c.Subjects = []string{EventsPrefix + "*.>", intakePrefix + "*.registry"}
		c.SubjectTransform = &jetstream.SubjectTransformConfig{
			Source:      EventsPrefix + "*.>",
			Destination: fmt.Sprintf("%s{{partition(%d,1)}}.published.{{wildcard(1)}}.>", intakePrefix, partitions),
		}
		c.MaxBytes, c.Discard = DefaultEventsMaxBytes, jetstream.DiscardNew
		c.Duplicates = DefaultDuplicateWindow
		c.AllowAtomicPublish = true
	case Rules:
		c.Subjects, c.MaxMsgsPerSubject = []string{rulesPrefix + ">"}, 1
	case Webhooks:
		c.Subjects, c.MaxMsgsPerSubject = []string{WebhooksPrefix + ">"}, 1
	case State:
		c.Subjects, c.MaxMsgsPerSubject = []string{statePrefix + ">"}, 1
	case Deliveries:
		c.Subjects = []string{deliveriesPrefix + ">"}
	case Waiting:
		c.Subjects, c.Retention = []string{WaitingPrefix + ">"}, jetstream.WorkQueuePolicy
	case Parked:
		c.Subjects = []string{parkedPrefix + ">"}
	case DeadLetters:
		c.Subjects, c.MaxAge, c.MaxBytes = []string{DeadLettersPrefix + ">"}, copiesMaxAge, deadLettersMaxBytes
		c.AllowAtomicPublish = true
	case Notices:
		c.Subjects, c.MaxAge, c.MaxBytes = []string{NoticesPrefix + ">"}, copiesMaxAge, noticesMaxBytes
		c.AllowAtomicPublish = true
	}
	return c
}

// apply lays the operator's settings over a stream's, and reports whether that changed them.
func (cfg Config) apply(c *jetstream.StreamConfig) (changed bool) {
	before := *c
	c.Replicas = cmp.Or(cfg.Replicas, c.Replicas)
	switch Stream(c.Name) {
	case Events:
		c.MaxBytes = cmp.Or(cfg.EventsMaxBytes, c.MaxBytes)
		c.Duplicates = cmp.Or(cfg.DuplicateWindow, c.Duplicates)
	case Parked:
		// A direct get saves encoding the payload as JSON, but a replica may answer it with old news.
		c.AllowDirect = c.Replicas == 1
	default:
	}
	return c.Replicas != before.Replicas || c.MaxBytes != before.MaxBytes || c.Duplicates != before.Duplicates
}

func (b *Bus) install(ctx context.Context, cfg Config, streams []Stream) error {
	reconnects := b.conn.Stats().Reconnects
	if err := b.openStream(ctx, cfg, State); err != nil {
		return err
	}
	if err := b.openInstallation(ctx, cfg); err != nil {
		return err
	}
	for _, s := range streams {
		if err := b.openStream(ctx, cfg, s); err != nil {
			return err
		}
	}
	b.verified.Store(reconnects)
	return nil
}

func (b *Bus) openStream(ctx context.Context, cfg Config, s Stream) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := b.js.Stream(ctx, string(s))
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		c := s.config(b.Partitions())
		cfg.apply(&c)
		stream, err = b.js.CreateStream(ctx, c)
	case err == nil:
		if c := stream.CachedInfo().Config; cfg.apply(&c) {
			stream, err = b.js.UpdateStream(ctx, c)
		}
	}
	if err != nil {
		return fmt.Errorf("open stream %s: %w", s, err)
	}
	b.streams[s] = stream
	return nil
}

func (b *Bus) openInstallation(ctx context.Context, cfg Config) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	b.installation = &wire.Installation{}
	err := b.readInstallation(ctx, b.installation)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		b.installation = &wire.Installation{
			Id:         uuid.NewString(),
			Partitions: int32(cmp.Or(cfg.Partitions, DefaultPartitions)),
		}
		msg := NewMessage(installationKey.subject(), b.installation)
		_, err = b.js.PublishMsg(ctx, IfLast(msg, 0))
	}
	if err != nil {
		return fmt.Errorf("open the installation: %w", err)
	}
	if cfg.Partitions != 0 && cfg.Partitions != b.Partitions() {
		return health.Permanent(fmt.Errorf("the installation has %d partitions, which cannot be changed to %d",
			b.Partitions(), cfg.Partitions))
	}
	return nil
}

func (b *Bus) readInstallation(ctx context.Context, into *wire.Installation) error {
	msg, err := b.streams[State].GetLastMsgForSubject(ctx, installationKey.subject())
	if err != nil {
		return err
	}
	return proto.Unmarshal(msg.Data, into)
}

// Info returns a stream's settings and state, as its leader has them.
func (b *Bus) Info(ctx context.Context, s Stream, options ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	return request(ctx, b, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return b.streams[s].Info(ctx, options...)
	})
}

// Consumer creates or updates a durable consumer, for work that replicas share.
func (b *Bus) Consumer(ctx context.Context, s Stream, cfg jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return request(ctx, b, func(ctx context.Context) (jetstream.Consumer, error) {
		return b.streams[s].CreateOrUpdateConsumer(ctx, cfg)
	})
}
