package egress

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"syscall"
)

// Dialer opens connections that its policy allows. It ignores proxies in the environment.
type Dialer struct {
	Policy Policy
	// Proxy, from [ParseProxy], is asked for a tunnel to the address that was judged.
	Proxy *url.URL
	// Resolver is the system's if nil.
	Resolver *net.Resolver
}

// Dial connects to "host:port", for TLS unless plainHTTP. A refusal is a [*BlockedError].
func (d *Dialer) Dial(ctx context.Context, address string, plainHTTP bool) (net.Conn, error) {
	if d.Proxy != nil {
		return d.dialThroughProxy(ctx, address, plainHTTP)
	}
	dialer := net.Dialer{
		Resolver: d.Resolver,
		// Control sees each address just before its connect, so no second lookup can change it.
		Control: func(_, resolved string, _ syscall.RawConn) error {
			target, err := netip.ParseAddrPort(resolved)
			if err != nil {
				return err
			}
			return d.Policy.Check(target.Addr(), plainHTTP)
		},
	}
	return dialer.DialContext(ctx, "tcp", address)
}
