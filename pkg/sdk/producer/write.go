package producer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// writeTimeout is short because a cluster that changes its leader drops requests without an answer.
const writeTimeout = 3 * time.Second

// The server's error codes that nats.go has no name for.
const (
	codeAccountResources      jetstream.ErrorCode = 10002
	codeInsufficientResources jetstream.ErrorCode = 10023
	codeMessageTooLarge       jetstream.ErrorCode = 10054
	codeStoreFailed           jetstream.ErrorCode = 10077
)

// refusalError means that a write stored nothing. Trying again soon cannot mend one that is final.
type refusalError struct {
	error
	final bool
}

func (r refusalError) Unwrap() error { return r.error }

// write tries once to store all of msgs, or none. Only a single message can be a repeat.
func (p *Producer) write(msgs []*nats.Msg) (repeat bool, err error) {
	conn := p.js.Conn()
	if conn.IsReconnecting() {
		// The connection would keep every try in its buffer, and send them all later.
		return false, nats.ErrConnectionReconnecting
	}
	last := msgs[0]
	if len(msgs) > 1 {
		if last, err = stage(conn, msgs); err != nil {
			return false, p.classify(err)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	ack, err := p.js.PublishMsg(ctx, last, jetstream.WithRetryAttempts(0))
	if err != nil {
		return false, p.classify(err)
	}
	return ack.Duplicate, nil
}

// stage sends all of an atomic batch but its last message, which commits it.
func stage(conn *nats.Conn, msgs []*nats.Msg) (commit *nats.Msg, err error) {
	batch := []string{rand.Text()}
	for i, msg := range msgs {
		commit = &nats.Msg{Subject: msg.Subject, Data: msg.Data, Header: maps.Clone(msg.Header)}
		commit.Header["Nats-Batch-Id"] = batch
		commit.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		if i < len(msgs)-1 {
			if err := conn.PublishMsg(commit); err != nil {
				return nil, err
			}
		}
	}
	commit.Header.Set("Nats-Batch-Commit", "1")
	return commit, nil
}

func (p *Producer) classify(err error) error {
	answer, answered := errors.AsType[*jetstream.APIError](err)
	switch {
	case answered && isFull(answer):
		return refusalError{fmt.Errorf("%w: %w", ErrFull, err), true}
	case answered:
		return refusalError{err, answer.ErrorCode == codeMessageTooLarge}
	case errors.Is(err, nats.ErrConnectionClosed), errors.Is(err, nats.ErrMaxPayload):
		return refusalError{err, true}
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return fmt.Errorf("no stream takes hookline.events.> in this account: %w", err)
	case errors.Is(p.js.Conn().LastError(), nats.ErrPermissionViolation):
		// The server reports this to the connection, and leaves the request unanswered.
		return p.js.Conn().LastError()
	default:
		return err
	}
}

func isFull(answer *jetstream.APIError) bool {
	return answer.ErrorCode == codeAccountResources || answer.ErrorCode == codeInsufficientResources ||
		answer.ErrorCode == codeStoreFailed && strings.Contains(answer.Description, "maximum bytes")
}
