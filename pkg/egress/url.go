package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/hookline-dev/hookline/pkg/problem"
)

// MaxURLBytes is the limit on a URL's length.
const MaxURLBytes = 2048

var (
	hostName = regexp.MustCompile(`^([\w-]{1,63}\.)*[\w-]{1,63}\.?$`)
	// Some resolvers read names such as 127.1 and 0x7f000001 as addresses.
	numericName = regexp.MustCompile(`(?i)(^|\.)(\d+|0x[0-9a-f]*)\.?$`)
)

// CheckURL refuses, as a problem that names field, a URL that can be seen to be unusable without
// asking DNS. Names are judged when they are dialled.
func (p Policy) CheckURL(field, text string) error {
	if len(text) > MaxURLBytes {
		return problem.OverLimit(field, "is longer than %d bytes", MaxURLBytes)
	}
	u, err := ParseURL(text)
	if err != nil {
		return problem.Invalid(field, "%v", err)
	}
	plainHTTP := u.Scheme == "http"
	addr, known := knownAddress(u.Hostname())
	if known {
		err = p.Check(addr, plainHTTP)
	} else if plainHTTP {
		err = &BlockedError{PlainHTTP: true}
	}
	if err != nil {
		return problem.Invalid(field, "%v", err)
	}
	return nil
}

func knownAddress(host string) (netip.Addr, bool) {
	if strings.HasSuffix("."+strings.TrimSuffix(strings.ToLower(host), "."), ".localhost") {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	addr, err := netip.ParseAddr(host)
	return addr, err == nil
}

// ParseURL returns the URL to request for what a tenant typed. Only what HTTP cannot carry is
// changed: an international host becomes punycode, and characters outside URL syntax are escaped.
// Its errors are fit to follow a field's name, and never quote the path or query.
func ParseURL(text string) (*url.URL, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return nil, errors.New("must not contain spaces or control characters")
	}
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, errors.New("is not a valid URL: check its host, port and percent escapes")
	case u.Scheme != "https" && u.Scheme != "http", u.Hostname() == "":
		return nil, errors.New("must be an HTTPS URL such as https://example.com/hooks")
	case u.User != nil:
		return nil, errors.New("must not contain credentials; put them in auth or headers")
	}
	if port, err := strconv.ParseUint(portOf(u), 10, 16); err != nil || port == 0 {
		return nil, errors.New("must have a port from 1 to 65535")
	}
	if u.Host, err = asciiHost(u); err != nil {
		return nil, err
	}
	// Given a single character of these, net/url would drop the path's own escapes.
	u.RawPath = escape(u.RawPath, "\"<>\\^`{|}")
	u.RawQuery = escape(u.RawQuery, "")
	return u, nil
}

func asciiHost(u *url.URL) (string, error) {
	host := u.Hostname()
	if addr, err := netip.ParseAddr(host); err == nil {
		if addr.Zone() != "" || addr.Is6() && !strings.HasPrefix(u.Host, "[") {
			return "", errors.New("must have an IPv6 address in brackets, and without a zone")
		}
		return u.Host, nil
	}
	var err error
	if !hostName.MatchString(host) {
		host, err = idna.Lookup.ToASCII(host)
	}
	if err != nil || !hostName.MatchString(host) || numericName.MatchString(host) {
		return "", fmt.Errorf("has the host %.255q, which is neither a valid name nor an IP address", u.Hostname())
	}
	if u.Port() == "" {
		return host, nil
	}
	return net.JoinHostPort(host, u.Port()), nil
}

// escape percent-encodes the bytes in also, and those outside ASCII.
func escape(s, also string) string {
	var escaped []byte
	for _, c := range []byte(s) {
		if c >= utf8.RuneSelf || strings.IndexByte(also, c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

func portOf(u *url.URL) string {
	if u.Scheme == "http" {
		return cmp.Or(u.Port(), "80")
	}
	return cmp.Or(u.Port(), "443")
}

// Address returns the "host:port" that a request for u dials.
func Address(u *url.URL) string { return net.JoinHostPort(u.Hostname(), portOf(u)) }

// SameOrigin reports whether two valid URLs share their scheme, host and port.
func SameOrigin(a, b string) bool {
	ua, errA := ParseURL(a)
	ub, errB := ParseURL(b)
	return errA == nil && errB == nil && ua.Scheme == ub.Scheme && strings.EqualFold(Address(ua), Address(ub))
}
