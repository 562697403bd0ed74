package history

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/signing"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const redacted = "[redacted]"

// ShowAttempt returns an attempt to send an event as the API shows it.
func ShowAttempt(a *wire.Attempt, eventID string) api.Attempt {
	shown := api.Attempt{
		Number: int(a.GetNumber()), StartedAt: api.Time(time.UnixMicro(a.GetStartedMicros())),
		DurationMs: float64(a.GetDurationMicros()) / float64(time.Millisecond/time.Microsecond),
		Succeeded:  a.GetErrorKind() == "", StatusCode: api.Optional(int(a.GetStatusCode())), Error: showError(a),
		Response:    api.Optional(printable(a.GetResponse())),
		Certificate: api.Optional(a.GetCertificate()), TraceID: api.Optional(a.GetTraceId()),
	}
	if a.GetTimestamp() != 0 {
		headers := map[string]string{
			"content-type":                           "application/json",
			strings.ToLower(signing.HeaderID):        eventID,
			strings.ToLower(signing.HeaderTimestamp): strconv.FormatInt(a.GetTimestamp(), 10),
		}
		for _, name := range a.GetSecretHeaders() {
			headers[strings.ToLower(name)] = redacted
		}
		shown.RequestHeaders = &headers
	}
	return shown
}

func showError(a *wire.Attempt) *api.AttemptError {
	if a.GetErrorKind() == "" {
		return nil
	}
	return &api.AttemptError{Kind: a.GetErrorKind(), Message: a.GetError()}
}

// printable replaces bytes that are not text, among them those that would steer a terminal.
func printable(body []byte) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\r' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, string(body))
}
