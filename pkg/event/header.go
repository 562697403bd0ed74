package event

import (
	"maps"
	"slices"
	"strings"

	"github.com/hookline-dev/hookline/pkg/traceparent"
	"github.com/hookline-dev/hookline/pkg/wire"
)

const (
	contentType     = "Content-Type"
	attributePrefix = "ce-"
	// maxAttributeBytes is for the names and values of all ce-* headers together.
	maxAttributeBytes = 16 << 10
)

// Header is that of an HTTP request or a NATS message. The case of a name is ignored,
// as NATS does not, because some clients write names as HTTP does.
type Header map[string][]string

// Get returns a value, or "". Of two spellings of the name it always takes the same.
func (h Header) Get(name string) (value string) {
	for key, values := range h {
		if len(values) > 0 && isNamed(key, name) {
			value = max(value, values[0])
		}
	}
	return value
}

// form returns the media type, and whether the header is that of a CloudEvent in binary mode.
func (h Header) form() (mediaType string, binary bool) {
	// Every event comes through here, so one pass does the work of [Header.Get] too.
	for name, values := range h {
		if binary = binary || isAttribute(name); len(values) > 0 && isNamed(name, contentType) {
			mediaType = max(mediaType, values[0])
		}
	}
	mediaType, _, _ = strings.Cut(mediaType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType)), binary
}

func isNamed(key, name string) bool { return len(key) == len(name) && strings.EqualFold(key, name) }

func isAttribute(name string) bool {
	return strings.EqualFold(name[:min(len(name), len(attributePrefix))], attributePrefix)
}

// Attributes returns the ce-* headers, for a dead letter to keep. Of too many it keeps
// just enough to be too many, so that a replay is refused too.
func (h Header) Attributes() []*wire.Header {
	kept, _ := h.attributes()
	return kept
}

func (h Header) attributes() (lines []*wire.Header, complete bool) {
	room := maxAttributeBytes
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if !isAttribute(name) {
			continue
		}
		for _, value := range h[name] {
			line := &wire.Header{Name: []byte(name[:min(len(name), maxAttributeBytes+1)]), Value: []byte(value[:min(len(value), room)])}
			lines = append(lines, line)
			if room -= len(name) + len(value); room < 0 {
				return lines, false
			}
		}
	}
	return lines, true
}

// HeaderOf returns the header with which an unreadable message is read the same way again.
// It has no Nats-Msg-Id, since the broker would take the message for a repeat.
func HeaderOf(u *wire.Unreadable) Header {
	h := Header{}
	for name, value := range map[string]string{contentType: u.GetContentType(), traceparent.Header: u.GetTraceparent()} {
		if value != "" {
			h[name] = []string{value}
		}
	}
	for _, line := range u.GetAttributes() {
		name := string(line.GetName())
		h[name] = append(h[name], string(line.GetValue()))
	}
	return h
}
