package e2e

import (
	"context"
	"maps"
	"sync"
	"testing"
	"time"
)

// traffic repeats requests in the background.
type traffic struct {
	t       *testing.T
	running context.Context
	cancel  context.CancelFunc
	callers sync.WaitGroup

	mu     sync.Mutex
	rounds map[string]int // by the name of the caller
}

func newTraffic(t *testing.T) *traffic {
	tr := &traffic{t: t, rounds: map[string]int{}}
	tr.running, tr.cancel = context.WithCancel(t.Context())
	t.Cleanup(tr.stop)
	return tr
}

// repeat calls a function with 1, 2, 3 and so on, until the traffic is stopped.
func (tr *traffic) repeat(name string, call func(round int)) {
	tr.finished(name, 0)
	tr.callers.Go(func() {
		for round := 1; tr.running.Err() == nil; round++ {
			call(round)
			tr.finished(name, round)
			time.Sleep(time.Millisecond) // leaves the servers some of a small machine
		}
	})
}

func (tr *traffic) finished(name string, round int) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.rounds[name] = round
}

// awaitRounds waits until every caller has finished more rounds.
func (tr *traffic) awaitRounds(more int) {
	tr.t.Helper()
	for name, before := range tr.progress() {
		until(tr.t, func() bool { return tr.progress()[name] >= before+more })
	}
}

func (tr *traffic) progress() map[string]int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return maps.Clone(tr.rounds)
}

// stop lets the calls in flight end, so that no answer is lost.
func (tr *traffic) stop() {
	tr.cancel()
	tr.callers.Wait()
}
