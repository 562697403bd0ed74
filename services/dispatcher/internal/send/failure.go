package send

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/hookline-dev/hookline/pkg/api"
	"github.com/hookline-dev/hookline/pkg/egress"
)

// The values of an attempt's ErrorKind.
const (
	// KindStatus is a response other than 2xx.
	KindStatus = "status"
	// KindTimeout is no status in time, from the receiver or its token endpoint.
	KindTimeout    = "timeout"
	KindDNS        = "dns"
	KindConnection = "connection"
	// KindBlocked is the egress guard's refusal.
	KindBlocked = "blocked"
	// KindTLS is a failed handshake that no other kind explains.
	KindTLS = "tls"

	KindCertificateExpired   = "certificate_expired"
	KindCertificateUntrusted = "certificate_untrusted"
	KindCertificateHost      = "certificate_host"
	KindCertificateChain     = "certificate_chain"
	// KindClientCertificate is a TLS refusal of our certificate, or of our having none.
	KindClientCertificate = "client_certificate"

	KindToken = "token"
	// KindInterrupted means that the caller's context was cancelled. It says nothing of the receiver.
	KindInterrupted = "interrupted"
)

// failure is a cause in words for the endpoint's owner. The texts of Go's own errors are never
// passed on: they can hold URLs, the operator's addresses, and whatever bytes a server sent.
type failure struct {
	kind, text string
}

func fail(kind, format string, args ...any) *failure {
	return &failure{kind, fmt.Sprintf(format, args...)}
}

func statusText(status int) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
}

func statusFailure(status int, isCheck bool) *failure {
	text := "the endpoint answered " + statusText(status)
	if isCheck {
		text += " to a HEAD request, and HEAD must answer 2xx"
	}
	if status/100 == 3 {
		text += "; redirects are not followed"
	}
	return &failure{KindStatus, text}
}

// endedFailure explains a request whose time ran out, or whose caller gave up.
func endedFailure(ctx context.Context, connected bool) *failure {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return &failure{KindInterrupted, "the request was interrupted"}
	case connected:
		return &failure{KindTimeout, "no response came within the timeout"}
	default:
		return &failure{KindTimeout, "no connection was made within the timeout"}
	}
}

// connectFailure explains why no usable connection came about. It returns nil for other errors.
func connectFailure(err error, host string, hasCertificate bool) *failure {
	if blocked, ok := errors.AsType[*egress.BlockedError](err); ok {
		return &failure{KindBlocked, blocked.Error()}
	}
	if proxy, ok := errors.AsType[*egress.ProxyError](err); ok {
		return &failure{KindConnection, proxy.Error()}
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		if dns.IsNotFound {
			return fail(KindDNS, "the host %s was not found in DNS", host)
		}
		return fail(KindDNS, "the DNS lookup of %s failed", host)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fail(KindConnection, "cannot connect to %s: %s", host, cause(err, "the network failed"))
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificateFailure(invalid, host)
	}
	if handshake, ok := errors.AsType[*handshakeError](err); ok {
		return handshakeFailure(handshake, hasCertificate)
	}
	if alert := remoteAlert(err); isCertificateAlert(alert) {
		return refusedFailure(alert, hasCertificate)
	}
	return nil
}

func handshakeFailure(e *handshakeError, hasCertificate bool) *failure {
	if e.asked {
		return refusedFailure(cause(e, "it closed the connection"), hasCertificate)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](e); ok {
		return &failure{KindTLS, "the server does not speak TLS on this port"}
	}
	return fail(KindTLS, "the TLS handshake failed: %s", cause(e, "the server hung up, or offers neither TLS 1.2 nor 1.3"))
}

func refusedFailure(how string, hasCertificate bool) *failure {
	if !hasCertificate {
		return fail(KindClientCertificate, "the server demands a client certificate (%s)", how)
	}
	return fail(KindClientCertificate, "the server refused the client certificate (%s)", how)
}

func certificateFailure(e *tls.CertificateVerificationError, host string) *failure {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](e); ok && invalid.Reason == x509.Expired {
		if time.Now().Before(invalid.Cert.NotBefore) {
			return fail(KindCertificateExpired, "the server's certificate is not valid until %s", api.Time(invalid.Cert.NotBefore))
		}
		return fail(KindCertificateExpired, "the server's certificate expired at %s", api.Time(invalid.Cert.NotAfter))
	}
	if _, ok := errors.AsType[x509.HostnameError](e); ok {
		return fail(KindCertificateHost, "the server's certificate is for another host than %s", host)
	}
	_, unknownIssuer := errors.AsType[x509.UnknownAuthorityError](e)
	switch leaf := e.UnverifiedCertificates[0]; {
	case !unknownIssuer:
		return &failure{KindCertificateUntrusted, "the server's certificate is untrusted: it is not fit for a TLS server"}
	case bytes.Equal(leaf.RawIssuer, leaf.RawSubject):
		return &failure{KindCertificateUntrusted, "the server's certificate is untrusted: it is self-signed"}
	case len(e.UnverifiedCertificates) == 1:
		// Without the issuer's certificate, the two causes look the same.
		return &failure{KindCertificateChain, "the server's certificate chain is incomplete, or its issuer is untrusted: " +
			"the server sent only its own certificate, and must also send the intermediate ones"}
	default:
		return &failure{KindCertificateUntrusted, "the server's certificate is untrusted: its chain leads to no known authority"}
	}
}

// exchangeFailure explains an error on a connection that had been made.
func exchangeFailure(err error, made *progress) *failure {
	switch {
	case made.answering.Load():
		return &failure{KindConnection, "the response is not valid HTTP, or its header is incomplete or too large"}
	case !made.lostConnection(err):
		return &failure{KindConnection, "the server reset the HTTP/2 stream without a response"}
	default:
		return fail(KindConnection, "the connection ended without a response: %s", cause(err, "the server closed it"))
	}
}

// cause returns the TLS alert or the system's error in err, which are fixed texts, or else otherwise.
func cause(err error, otherwise string) string {
	if alert := remoteAlert(err); alert != "" {
		return alert
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return otherwise
}
