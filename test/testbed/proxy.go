package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"

	"coupond/internal/pace"
)

const proxyBuffer = 64 << 10

// Proxy stands between clients and one TCP server, to make the network fail.
// Its methods may be called from several goroutines, and from a trap.
type Proxy struct {
	// Addr is where clients connect.
	Addr string

	port    *Port
	workers sync.WaitGroup

	mu       sync.Mutex
	target   string
	changed  *sync.Cond   // signalled when cut or links changes
	listener net.Listener // nil while severed
	cut      bool
	closed   bool
	links    map[*link]struct{}
	traps    []*Trap
}

// link is one client's connection and its twin to the server. Proxy.mu guards it.
type link struct {
	client, server net.Conn
	// awaiting holds the traps that a request has set for the next reply.
	awaiting []*Trap
	muted    bool
}

// StartProxy starts a healthy proxy to the server at target.
func StartProxy(target string) (*Proxy, error) {
	port, err := ReservePort()
	if err != nil {
		return nil, err
	}
	p := &Proxy{Addr: port.Addr, target: target, port: port, links: map[*link]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	if err := p.Heal(); err != nil {
		port.Release()
		return nil, err
	}
	return p, nil
}

// Cut makes the network a black hole: connections, new ones too, stay open and
// carry nothing. As with a real partition, what was sent meanwhile arrives
// after Heal, even if its sender has given up. Sever first to lose it.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = true
}

// Sever resets every connection and refuses new ones.
func (p *Proxy) Sever() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		_ = p.listener.Close()
		p.listener = nil
	}
	for l := range p.links {
		p.resetLocked(l)
	}
}

// Heal undoes Cut and Sever.
func (p *Proxy) Heal() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
	p.changed.Broadcast()
	if p.listener != nil || p.closed {
		return nil
	}
	// A process that is being started holds a copy of every socket until its exec, and so
	// can keep the listener that was just closed alive for a moment.
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	listener, err := pace.Retry(ctx, p.port.listen, func(err error) bool { return errors.Is(err, syscall.EADDRINUSE) })
	if err != nil {
		return fmt.Errorf("proxy to %s: %w", p.target, err)
	}
	p.listener = listener
	p.workers.Go(func() { p.accept(listener) })
	return nil
}

// Redirect sends new connections to another server. Open ones stay where they are.
func (p *Proxy) Redirect(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// Close severs the proxy for good, and waits for the callbacks of its traps.
func (p *Proxy) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Sever()
	p.workers.Wait()
	p.port.Release()
}

func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		l := &link{client: client}
		p.mu.Lock()
		p.links[l] = struct{}{}
		if p.listener != listener {
			p.resetLocked(l)
		}
		p.mu.Unlock()
		p.workers.Go(func() { p.serve(l) })
	}
}

func (p *Proxy) serve(l *link) {
	defer p.reset(l)
	if !p.passable(l) {
		return
	}
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	server, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(context.Background(), "tcp", target)
	if err != nil {
		return
	}
	p.mu.Lock()
	l.server = server
	p.mu.Unlock()
	if !p.passable(l) {
		return
	}
	var replies sync.WaitGroup
	replies.Go(func() { p.pump(l, toClient, l.server, l.client) })
	p.pump(l, toServer, l.client, l.server)
	replies.Wait()
	// Closing first turns the deferred reset into a no-op that loses no bytes.
	_, _ = l.client.Close(), l.server.Close()
}

// pump carries one direction of a link until it ends.
func (p *Proxy) pump(l *link, way direction, from, to net.Conn) {
	buffer := make([]byte, maxPattern+proxyBuffer)
	seen := 0 // bytes kept from earlier reads, since a pattern may span two
	for {
		n, err := from.Read(buffer[seen:])
		if !p.passable(l) {
			return
		}
		if err != nil {
			_ = to.(*net.TCPConn).CloseWrite()
			return
		}
		window := buffer[:seen+n]
		if p.spring(l, way, window, seen) && p.passable(l) {
			if _, err := to.Write(window[seen:]); err != nil {
				p.reset(l)
				return
			}
		}
		seen = copy(buffer, window[max(0, len(window)-maxPattern):])
	}
}

// passable waits out a Cut and reports whether the link still exists.
func (p *Proxy) passable(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		if _, alive := p.links[l]; !alive || !p.cut {
			return alive
		}
		p.changed.Wait()
	}
}

func (p *Proxy) reset(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resetLocked(l)
}

func (p *Proxy) resetLocked(l *link) {
	for _, conn := range []net.Conn{l.client, l.server} {
		if tcp, ok := conn.(*net.TCPConn); ok {
			_, _ = tcp.SetLinger(0), tcp.Close()
		}
	}
	delete(p.links, l)
	p.changed.Broadcast()
}
