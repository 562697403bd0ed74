package send

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/hookline-dev/hookline/pkg/egress"
)

// refusalWait is how long a server has to hang up on a certificate after the handshake.
const refusalWait = time.Second

// certificateAlerts are the TLS alerts with which servers refuse a client certificate (RFC 8446, 6.2).
var certificateAlerts = []tls.AlertError{
	40,  // handshake_failure
	42,  // bad_certificate
	43,  // unsupported_certificate
	44,  // certificate_revoked
	45,  // certificate_expired
	46,  // certificate_unknown
	48,  // unknown_ca
	49,  // access_denied
	51,  // decrypt_error
	116, // certificate_required
}

// remoteAlert returns the text of the alert that the server sent, or "". The package crypto/tls
// exports no type for one that was received.
func remoteAlert(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return op.Err.Error()
	}
	return ""
}

func isCertificateAlert(alert string) bool {
	return slices.ContainsFunc(certificateAlerts, func(a tls.AlertError) bool { return a.Error() == alert })
}

// refusesCertificate tells why a server hung up. Under TLS 1.3 a refusal comes after the handshake,
// where its alert can be lost behind our own write, and some servers send none. So it connects
// again and says nothing: a server that hangs up on that objects to the certificate, not the request.
func (p *pool) refusesCertificate(ctx context.Context, req *request) bool {
	ctx, stop := context.WithDeadline(ctx, req.deadline)
	defer stop()
	conn, asked, err := p.handshake(ctx, egress.Address(req.url), &tls.Config{})
	if err != nil {
		return asked && ctx.Err() == nil
	}
	defer conn.Close()
	if !asked {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, refusalWait)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, err = conn.Read(make([]byte, 1))
	return err != nil && ctx.Err() == nil
}
