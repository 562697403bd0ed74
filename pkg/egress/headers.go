package egress

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/hookline-dev/hookline/pkg/problem"
)

// Limits of a webhook's custom headers.
const (
	MaxHeaders     = 32
	MaxHeaderBytes = 8 << 10
)

var (
	ownedHeaders = []string{
		"Accept-Encoding", "Baggage", "Connection", "Content-Encoding", "Content-Length", "Content-Type", "Expect", "Host",
		"Http2-Settings", "Keep-Alive", "Te", "Traceparent", "Tracestate", "Trailer", "Transfer-Encoding",
		"Upgrade", "User-Agent", "X-Webhook-Signature",
	}
	ownedHeaderPrefixes = []string{"Proxy-", "Webhook-"}
)

// CheckHeaders refuses custom headers that cannot be sent, or that HTTP or Hookline owns.
// Authorization is Hookline's only where it sends a bearer token. The problems never quote a value.
func CheckHeaders(field string, headers map[string]string, sendsBearer bool) error {
	if len(headers) > MaxHeaders {
		return problem.OverLimit(field, "may have at most %d entries", MaxHeaders)
	}
	seen, size := map[string]bool{}, 0
	for _, given := range slices.Sorted(maps.Keys(headers)) {
		name := http.CanonicalHeaderKey(given)
		size += len(name) + len(headers[given])
		switch {
		case size > MaxHeaderBytes:
			return problem.OverLimit(field, "may have at most %d KiB in all", MaxHeaderBytes>>10)
		case !httpguts.ValidHeaderFieldName(given):
			return problem.Invalid(field, "%.100q is not a header name", given)
		case isOwned(name):
			return problem.Invalid(field, "%q cannot be set, since HTTP or Hookline owns it", given)
		case sendsBearer && name == "Authorization":
			return problem.Invalid(field, "%q cannot be set with oauth2, whose token it carries", given)
		case seen[name]:
			return problem.Invalid(field, "%q is given twice; header names ignore case", given)
		case !httpguts.ValidHeaderFieldValue(headers[given]):
			return problem.Invalid(field, "the value of %q must not contain line breaks or control characters", given)
		}
		seen[name] = true
	}
	return nil
}

func isOwned(name string) bool {
	return slices.Contains(ownedHeaders, name) ||
		slices.ContainsFunc(ownedHeaderPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
