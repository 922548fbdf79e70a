package testbed

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
)

const (
	loopback = "127.0.0.1"

	// These ports lie below the ephemeral ranges of Linux (32768) and macOS
	// (49152), so no outgoing connection takes one while its server is down.
	firstPort    = 20000
	portCount    = 5000
	portAttempts = 500
)

// Port is a loopback port that no other user of this package will pick, in
// this process or another, until it is released.
type Port struct {
	Number int
	Addr   string
	lock   *flock.Flock
}

// ReservePort picks a free port. Keep the result until Release.
func ReservePort() (*Port, error) {
	dir, err := cacheDir("ports")
	if err != nil {
		return nil, err
	}
	for range portAttempts {
		number := firstPort + rand.IntN(portCount)
		name := strconv.Itoa(number)
		port := &Port{Number: number, Addr: net.JoinHostPort(loopback, name), lock: flock.New(filepath.Join(dir, name))}
		locked, err := port.lock.TryLock()
		if err != nil {
			return nil, fmt.Errorf("reserve a port: %w", err)
		}
		if locked && port.unused() {
			return port, nil
		}
		port.Release()
	}
	return nil, fmt.Errorf("no free port from %d to %d", firstPort, firstPort+portCount-1)
}

func (p *Port) listen() (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", p.Addr)
}

func (p *Port) unused() bool {
	listener, err := p.listen()
	return err == nil && listener.Close() == nil
}

// Release lets others pick the port.
func (p *Port) Release() { _ = p.lock.Close() }

func (p *Port) String() string { return strconv.Itoa(p.Number) }
