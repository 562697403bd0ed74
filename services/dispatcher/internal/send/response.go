package send

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"time"
)

const (
	// maxResponseBytes is how much of a response an attempt keeps.
	maxResponseBytes = 4 << 10
	// Reading a little more than is kept costs less than a new connection.
	maxDiscardBytes = 64 << 10
	// bodyWait is how long a body may take after its status, which has decided the attempt.
	bodyWait = 500 * time.Millisecond

	maxRetryAfter = 24 * time.Hour
)

// read takes the status and the start of the body. Abort ends the request.
func (r *request) read(resp *http.Response, abort context.CancelFunc) reply {
	defer resp.Body.Close()
	got := reply{status: resp.StatusCode, header: resp.Header}
	// The body of a 101 is the bare connection, which no context interrupts.
	if resp.ContentLength == 0 || r.bodyLimit == 0 || resp.StatusCode < http.StatusOK {
		return got
	}
	if !r.needsBody {
		defer time.AfterFunc(bodyWait, abort).Stop()
	}
	if resp.ContentLength > 0 && resp.ContentLength <= int64(r.bodyLimit) {
		got.body = make([]byte, resp.ContentLength)
		n, err := io.ReadFull(resp.Body, got.body)
		got.body, got.cut = got.body[:n], err != nil
		return got
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, int64(r.bodyLimit)))
	got.body, got.cut = body, err != nil || len(body) == r.bodyLimit
	if got.cut {
		_, _ = io.CopyN(io.Discard, resp.Body, maxDiscardBytes)
	}
	return got
}

// retryAfter reads a Retry-After header in either of its forms. It returns zero for any other text.
func retryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(at.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
