package testbed

import (
	"bytes"
	"fmt"
	"slices"
)

// maxPattern is the length in bytes of the longest pattern of a trap.
const maxPattern = 1024

type direction int

const (
	toServer direction = iota
	toClient
)

// Trap acts once, on the next bytes through a [Proxy] that contain a pattern.
// Patterns match exactly, and cannot see through TLS. go-redis sends command
// names in lower case.
type Trap struct {
	proxy   *Proxy
	way     direction
	pattern []byte
	// onReply puts the action off until the server next speaks on the matching
	// connection, which is the reply as long as the client awaits each one.
	onReply bool
	act     func(*link)
	fired   chan struct{}
}

// OnRequest runs callback before the next matching request reaches the server.
// The connection waits for the callback, so it can pause or kill a process at
// an exact step.
func (p *Proxy) OnRequest(pattern string, callback func()) *Trap {
	return p.set(pattern, &Trap{way: toServer, act: func(*link) { callback() }})
}

// OnReply runs callback before the next matching reply reaches the client.
func (p *Proxy) OnReply(pattern string, callback func()) *Trap {
	return p.set(pattern, &Trap{way: toClient, act: func(*link) { callback() }})
}

// OnReplyTo runs callback when the server has answered the next matching
// request, before the client can know.
func (p *Proxy) OnReplyTo(pattern string, callback func()) *Trap {
	return p.set(pattern, &Trap{way: toServer, onReply: true, act: func(*link) { callback() }})
}

// DropReply lets the server carry out the next matching request, then resets
// the connection instead of delivering the reply.
func (p *Proxy) DropReply(pattern string) *Trap {
	return p.set(pattern, &Trap{way: toServer, onReply: true, act: p.reset})
}

// SwallowReply is DropReply without the reset: the client hears nothing more
// on that connection, and has to time out.
func (p *Proxy) SwallowReply(pattern string) *Trap {
	return p.set(pattern, &Trap{way: toServer, onReply: true, act: func(l *link) {
		p.mu.Lock()
		defer p.mu.Unlock()
		l.muted = true
	}})
}

// Fired is closed once the trap has acted.
func (t *Trap) Fired() <-chan struct{} { return t.fired }

// Cancel removes the trap, unless something has matched it already.
func (t *Trap) Cancel() {
	p := t.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = slices.DeleteFunc(p.traps, func(other *Trap) bool { return other == t })
}

func (p *Proxy) set(pattern string, t *Trap) *Trap {
	if len(pattern) > maxPattern {
		panic(fmt.Sprintf("testbed: a pattern has at most %d bytes", maxPattern))
	}
	t.proxy, t.pattern, t.fired = p, []byte(pattern), make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, t)
	return t
}

// spring runs the traps that are due now that window[seen:] has been read, and
// reports whether those bytes should be passed on.
func (p *Proxy) spring(l *link, way direction, window []byte, seen int) bool {
	var due []*Trap
	p.mu.Lock()
	if way == toClient {
		due, l.awaiting = l.awaiting, nil
	}
	p.traps = slices.DeleteFunc(p.traps, func(t *Trap) bool {
		// A match must end in the new bytes: older ones may predate the trap.
		if t.way != way || !bytes.Contains(window[max(0, seen-len(t.pattern)+1):], t.pattern) {
			return false
		}
		if t.onReply {
			l.awaiting = append(l.awaiting, t)
		} else {
			due = append(due, t)
		}
		return true
	})
	p.mu.Unlock()

	for _, t := range due {
		t.act(l)
		close(t.fired)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	return way == toServer || !l.muted
}
