package api

import (
	"hash/maphash"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// maxLimitedUsers bounds the limiter's memory. Beyond it the user who has been
// quiet longest is forgotten, which can only let a claim through.
const maxLimitedUsers = 1 << 16

// limiter is a token bucket for each user, holding one second's claims. A bucket
// is kept as the time at which it will be full again, which takes a tenth of the
// memory of a rate.Limiter.
type limiter struct {
	interval time.Duration // between two claims at the steady rate
	slack    time.Duration // how far ahead of that rate a user may run
	seed     maphash.Seed
	started  time.Time

	mu     sync.Mutex
	fullAt *simplelru.LRU[uint64, time.Duration] // by hash of the user ID; times count from started
}

func newLimiter(perSecond float64) (*limiter, error) {
	fullAt, err := simplelru.NewLRU[uint64, time.Duration](maxLimitedUsers, nil)
	interval := time.Duration(float64(time.Second) / perSecond)
	return &limiter{
		interval: interval, slack: interval * time.Duration(math.Ceil(perSecond)-1),
		seed: maphash.MakeSeed(), started: time.Now(), fullAt: fullAt,
	}, err
}

// take counts one claim and returns 0, or returns how long the user must wait.
func (l *limiter) take(user string, at time.Time) time.Duration {
	key, now := maphash.String(l.seed, user), at.Sub(l.started)
	l.mu.Lock()
	defer l.mu.Unlock()
	fullAt, _ := l.fullAt.Get(key)
	fullAt = max(fullAt, now)
	if wait := fullAt - l.slack - now; wait > 0 {
		return wait
	}
	l.fullAt.Add(key, fullAt+l.interval)
	return 0
}
