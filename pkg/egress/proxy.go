package egress

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
)

// ProxyError is a failure to get a tunnel. Its text leaves out the proxy's address.
type ProxyError struct {
	// Status is the proxy's answer, or zero if it gave none.
	Status int
}

func (e *ProxyError) Error() string {
	if e.Status == 0 {
		return "the egress proxy cannot be reached"
	}
	return fmt.Sprintf("the egress proxy could not connect to the host, and answered %d", e.Status)
}

// ParseProxy reads the URL of an HTTP proxy that supports CONNECT. It returns nil for "".
func ParseProxy(text string) (*url.URL, error) {
	if text == "" {
		return nil, nil //nolint:nilnil // No proxy is no error.
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" || u.Hostname() == "" {
		return nil, errors.New("the egress proxy must be a URL such as http://user:password@proxy:3128")
	}
	return u, nil
}

// dialThroughProxy resolves the name itself, and gives the proxy only addresses that it has judged.
func (d *Dialer) dialThroughProxy(ctx context.Context, address string, plainHTTP bool) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := d.Resolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	var blocked, failed error
	for _, addr := range addrs {
		if err := d.Policy.Check(addr, plainHTTP); err != nil {
			blocked = err
			continue
		}
		conn, err := d.tunnel(ctx, net.JoinHostPort(addr.Unmap().String(), port))
		if err == nil {
			return conn, nil
		}
		failed = err
	}
	return nil, cmp.Or(failed, blocked)
}

func (d *Dialer) tunnel(ctx context.Context, target string) (net.Conn, error) {
	dialer := net.Dialer{Resolver: d.Resolver}
	conn, err := dialer.DialContext(ctx, "tcp", Address(d.Proxy))
	if err != nil {
		return nil, &ProxyError{}
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = connect(conn, target, d.Proxy.User)
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func connect(conn net.Conn, target string, user *url.Userinfo) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := req.Write(conn); err != nil {
		return &ProxyError{}
	}
	// The client speaks first in a tunnel, so the buffer cannot swallow any of it.
	resp, err := http.ReadResponse(bufio.NewReader(conn), req) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return &ProxyError{}
	}
	if resp.StatusCode/100 != 2 {
		return &ProxyError{Status: resp.StatusCode}
	}
	return nil
}
