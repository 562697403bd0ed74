package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// These lie below the ports that the kernel hands out, so no connection takes one while its server is down.
const firstPort, portCount = 12000, 18000

// Ports reserves TCP ports on loopback, against other processes that use this package too.
// It holds the UDP port of the same number, which the kernel frees however this process ends.
type Ports struct {
	mu   sync.Mutex
	held []*net.UDPConn
}

// Reserve returns an address on which nothing listens. It panics if the machine has run out.
func (p *Ports) Reserve() *net.TCPAddr {
	var last error
	for range portCount {
		address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: firstPort + rand.N(portCount)}
		claim, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address.AddrPort()))
		if last = err; err != nil {
			continue
		}
		probe, err := net.ListenTCP("tcp", address)
		if err != nil {
			last = errors.Join(err, claim.Close())
			continue
		}
		_ = probe.Close() // It accepted nothing.
		p.mu.Lock()
		p.held = append(p.held, claim)
		p.mu.Unlock()
		return address
	}
	panic(fmt.Sprint("no free port: ", last))
}

// Release gives all the ports back.
func (p *Ports) Release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, claim := range p.held {
		_ = claim.Close() // It sent nothing.
	}
	p.held = nil
}
