// Package egress guards every request that leaves for a tenant's URL: HTTPS only, and only to
// public addresses, judged on the address that is dialled.
package egress

import (
	"fmt"
	"net/netip"
	"strings"
)

// Policy widens the guard. The zero value allows HTTPS to public addresses.
type Policy struct {
	// Networks are let through although they are not public.
	Networks []netip.Prefix
	// DevLoopback lets loopback through, also over plain HTTP.
	DevLoopback bool
}

// ParseNetworks reads CIDRs or single addresses for [Policy.Networks].
func ParseNetworks(texts []string) ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for _, text := range texts {
		text = strings.TrimSpace(text)
		if addr, err := netip.ParseAddr(text); err == nil {
			networks = append(networks, netip.PrefixFrom(addr, addr.BitLen()))
		} else if network, err := netip.ParsePrefix(text); err == nil {
			networks = append(networks, network)
		} else if text != "" {
			return nil, fmt.Errorf("%q is not a network such as 10.1.0.0/16", text)
		}
	}
	return networks, nil
}

// BlockedError is the guard's refusal. It leaves out the address, so that a tenant cannot
// read the operator's internal DNS from it.
type BlockedError struct {
	Class Class
	// PlainHTTP is set when it is the missing TLS that is refused.
	PlainHTTP bool
}

func (e *BlockedError) Error() string {
	if e.PlainHTTP {
		return "only HTTPS is allowed"
	}
	return fmt.Sprintf("the host has a %s address, and only public addresses are allowed", e.Class)
}

// Check returns a [*BlockedError] unless a connection to addr is allowed.
func (p Policy) Check(addr netip.Addr, plainHTTP bool) error {
	class := Classify(addr)
	switch {
	case p.DevLoopback && class == Loopback:
		return nil
	case plainHTTP:
		return &BlockedError{Class: class, PlainHTTP: true}
	case class == Public, within(p.Networks, addr.WithZone("").Unmap()):
		return nil
	default:
		return &BlockedError{Class: class}
	}
}
