package cluster

import (
	"sync"
	"time"

	"coupond/issuance"
)

// lease is what an instance knows of its own membership. It may make winners only
// while it holds the lease.
//
// An outage of the store does not end the lease, so that claims go on. Being evicted
// does, and so does being frozen, since the others may have evicted it meanwhile.
type lease struct {
	mu        sync.Mutex
	held      bool
	lastRound time.Time
	lastBeat  time.Time
	// beatingSince is the first beat after the last outage.
	beatingSince time.Time
}

func (l *lease) isHeld() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.held && !l.wasFrozen()
}

func (l *lease) wasFrozen() bool { return time.Since(l.lastRound) >= issuance.FrozenAfter }

func (l *lease) setHeld(held bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = held
}

func (l *lease) startRound() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.wasFrozen() {
		l.held = false
	}
	l.lastRound = time.Now()
}

func (l *lease) noteBeat() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.lastBeat) > issuance.OutageAfter {
		l.beatingSince = time.Now()
	}
	l.lastBeat = time.Now()
}

func (l *lease) sinceBeat() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.lastBeat)
}

func (l *lease) beatingFor() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.lastBeat) > issuance.OutageAfter {
		return 0
	}
	return time.Since(l.beatingSince)
}
