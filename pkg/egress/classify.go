package egress

import "net/netip"

// Class says what an address is for, as a word that fits "a … address".
type Class string

// The classes.
const (
	Public    Class = "public"
	Loopback  Class = "loopback"
	Private   Class = "private"
	LinkLocal Class = "link-local"
	Multicast Class = "multicast"
	Reserved  Class = "reserved"
)

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")

	// special is what the methods of netip.Addr leave out.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),        // this network
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host services
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments
		netip.MustParsePrefix("192.0.2.0/24"),     // documentation
		netip.MustParsePrefix("192.88.99.0/24"),   // 6to4 relays
		netip.MustParsePrefix("198.18.0.0/15"),    // benchmarking
		netip.MustParsePrefix("198.51.100.0/24"),  // documentation
		netip.MustParsePrefix("203.0.113.0/24"),   // documentation
		netip.MustParsePrefix("240.0.0.0/4"),      // future use, and broadcast
		netip.MustParsePrefix("2001::/23"),        // protocol assignments, Teredo among them
		netip.MustParsePrefix("2001:db8::/32"),    // documentation
		netip.MustParsePrefix("2002::/16"),        // 6to4, which tunnels to any IPv4 address
		netip.MustParsePrefix("3fff::/20"),        // documentation
	}
)

// Classify judges an address. An IPv4 address inside an IPv6 one is judged as itself.
func Classify(addr netip.Addr) Class {
	addr = addr.WithZone("").Unmap()
	if nat64.Contains(addr) {
		// Behind a translator even a loopback address is another machine's.
		if raw := addr.As16(); Classify(netip.AddrFrom4([4]byte(raw[12:]))) != Public {
			return Reserved
		}
		return Public
	}
	switch {
	case addr.IsLoopback():
		return Loopback
	case addr.IsPrivate():
		return Private
	case addr.IsLinkLocalUnicast():
		return LinkLocal
	case addr.IsMulticast():
		return Multicast
	case within(special, addr), !addr.Is4() && !globalIPv6.Contains(addr):
		return Reserved
	default:
		return Public
	}
}

func within(networks []netip.Prefix, addr netip.Addr) bool {
	for _, network := range networks {
		if network.Contains(addr) {
			return true
		}
	}
	return false
}
