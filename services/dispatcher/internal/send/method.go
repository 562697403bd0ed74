package send

import (
	"context"
	"errors"
	"time"

	"github.com/hookline-dev/hookline/pkg/signing"
	"github.com/hookline-dev/hookline/pkg/wire"
)

// method is a way to prove where a request is from.
type method interface {
	// send makes the call with its proof, and once more if it has another for one that was refused.
	send(ctx context.Context, c *call) reply
	// header names the header that carries the proof, if one does.
	header() string
}

func (s *Sender) method(e *Endpoint, credentials *wire.Credentials) (method, error) {
	switch m := credentials.GetMethod().(type) {
	case *wire.Credentials_StandardWebhooks:
		return newStandardWebhooks(m.StandardWebhooks)
	case *wire.Credentials_Hmac:
		key, err := signing.ParseBodyKey(m.Hmac.GetSecret())
		return bodyHMAC{key}, err
	case *wire.Credentials_Oauth2:
		return s.newOAuth2(e, m.Oauth2)
	case *wire.Credentials_Mtls:
		return s.newMTLS(m.Mtls)
	default:
		return nil, errors.New("unknown authentication method")
	}
}

type standardWebhooks struct {
	current, previous *signing.Key
	previousUntil     time.Time
}

func newStandardWebhooks(w *wire.StandardWebhooks) (method, error) {
	var err error
	m := &standardWebhooks{}
	if m.current, err = signing.ParseKey(w.GetSecret()); err != nil || w.GetPreviousSecret() == "" {
		return m, err
	}
	m.previousUntil = w.GetPreviousExpiresAt().AsTime()
	m.previous, err = signing.ParseKey(w.GetPreviousSecret())
	return m, err
}

func (*standardWebhooks) header() string { return signing.HeaderSignature }

func (m *standardWebhooks) send(ctx context.Context, c *call) reply {
	return sendSigned(ctx, c, m.header(), func(timestamp string) string {
		signature := m.current.Sign(c.eventID, timestamp, c.body)
		if m.previous != nil && time.Now().Before(m.previousUntil) {
			signature += " " + m.previous.Sign(c.eventID, timestamp, c.body)
		}
		return signature
	})
}

type bodyHMAC struct{ key *signing.BodyKey }

func (bodyHMAC) header() string { return signing.HeaderBodySignature }

func (m bodyHMAC) send(ctx context.Context, c *call) reply {
	return sendSigned(ctx, c, m.header(), func(string) string { return m.key.Sign(c.body) })
}

// sendSigned leaves a URL check unsigned, since it has no body.
func sendSigned(ctx context.Context, c *call, name string, sign func(timestamp string) string) reply {
	header := c.newHeader()
	if c.isCheck() {
		return c.do(ctx, nil, header, nil)
	}
	signature := sign(header[signing.HeaderTimestamp][0])
	header[name] = []string{signature}
	return c.do(ctx, nil, header, secrets{signature})
}
