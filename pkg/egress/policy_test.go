package egress_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hookline-dev/hookline/pkg/egress"
)

func TestClassify(t *testing.T) {
	t.Parallel()
	for want, addresses := range map[egress.Class]string{
		egress.Public: "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 " +
			"2606:4700::1111 2001:4860::1 ::ffff:1.1.1.1 64:ff9b::1.1.1.1",
		egress.Loopback:  "127.0.0.1 127.255.255.254 ::1 ::ffff:127.0.0.1 ::1%lo",
		egress.Private:   "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 fc00::1 fd00:ec2::254 ::ffff:10.0.0.1",
		egress.LinkLocal: "169.254.169.254 fe80::1 fe80::1%eth0 ::ffff:169.254.169.254",
		egress.Multicast: "224.0.0.1 ff02::1",
		egress.Reserved: "0.0.0.0 0.1.2.3 100.100.100.200 168.63.129.16 192.0.0.192 192.0.2.1 198.18.0.1 198.51.100.1 203.0.113.1 " +
			"240.0.0.1 255.255.255.255 :: ::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 " +
			"2001::1 2001:db8::1 2001:db8::1%eth0 2002:a00:1:: 3fff::1 fec0::1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			assert.Equal(t, want, egress.Classify(netip.MustParseAddr(address)), address)
		}
	}
	assert.Equal(t, egress.Reserved, egress.Classify(netip.Addr{}))
}

func TestPolicy(t *testing.T) {
	t.Parallel()
	networks, err := egress.ParseNetworks([]string{"10.1.0.0/16", " 127.0.0.1", ""})
	require.NoError(t, err)
	widened, dev := egress.Policy{Networks: networks}, egress.Policy{DevLoopback: true}
	for _, c := range []struct {
		policy       egress.Policy
		address      string
		https, plain bool
	}{
		{egress.Policy{}, "1.1.1.1", true, false},
		{egress.Policy{}, "127.0.0.1", false, false},
		{widened, "10.1.2.3", true, false},
		{widened, "::ffff:10.1.2.3", true, false},
		{widened, "10.2.0.1", false, false},
		{widened, "127.0.0.1", true, false},
		{widened, "127.0.0.2", false, false},
		{dev, "::1", true, true},
		{dev, "1.1.1.1", true, false},
		{dev, "10.1.2.3", false, false},
	} {
		addr := netip.MustParseAddr(c.address)
		assert.Equal(t, c.https, c.policy.Check(addr, false) == nil, c)
		assert.Equal(t, c.plain, c.policy.Check(addr, true) == nil, c)
	}

	_, err = egress.ParseNetworks([]string{"10.0.0.0/33"})
	assert.ErrorContains(t, err, `"10.0.0.0/33" is not a network`)
}
