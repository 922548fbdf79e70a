package api

import (
	"hash/maphash"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"coupond/issuance"
)

const (
	// maxLimitedUsers bounds a limiter's memory.
	maxLimitedUsers = 1 << 16
	// usersPerShard is how many users share a lock. A full shard forgets the one who has
	// been quiet longest, which can only let a request through.
	usersPerShard = 16
)

// limiter is a token bucket for each user, holding one second's requests. It allocates
// nothing for a user, and holds no pointers for the garbage collector to follow.
type limiter struct {
	interval time.Duration // between two requests at the steady rate
	slack    time.Duration // how far ahead of that rate a user may run
	seed     maphash.Seed
	started  time.Time
	shards   []shard
}

// shard has the buckets of the users whose hash falls on it, the last to ask first.
type shard struct {
	mu      sync.Mutex
	buckets [usersPerShard]bucket
}

// bucket is kept as the time at which it will be full again, from the limiter's start.
type bucket struct {
	userHash uint64
	fullAt   time.Duration
}

func newLimiter(perSecond float64) *limiter {
	interval := time.Duration(float64(time.Second) / perSecond)
	return &limiter{
		interval: interval, slack: interval * time.Duration(math.Ceil(perSecond)-1),
		seed: maphash.MakeSeed(), started: time.Now(), shards: make([]shard, maxLimitedUsers/usersPerShard),
	}
}

// refuses counts a request, or answers it with RATE_LIMITED and returns true. A nil
// limiter refuses nobody.
func (l *limiter) refuses(w http.ResponseWriter, user string, at time.Time) bool {
	if l == nil {
		return false
	}
	wait := l.take(user, at)
	if wait == 0 {
		return false
	}
	w.Header()["Retry-After"] = retryAfter(wait)
	refuse(w, issuance.RateLimited)
	return true
}

// take counts one request and returns 0, or returns how long the user must wait.
func (l *limiter) take(user string, at time.Time) time.Duration {
	userHash, now := maphash.String(l.seed, user), at.Sub(l.started)
	s := &l.shards[userHash%uint64(len(l.shards))]
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.moveToFront(userHash)
	fullAt := max(b.fullAt, now)
	if wait := fullAt - l.slack - now; wait > 0 {
		return wait
	}
	b.fullAt = fullAt + l.interval
	return 0
}

// moveToFront returns a user's bucket. A new user gets a full one, in place of the last.
func (s *shard) moveToFront(userHash uint64) *bucket {
	i := slices.IndexFunc(s.buckets[:], func(b bucket) bool { return b.userHash == userHash })
	if i < 0 {
		i = usersPerShard - 1
		s.buckets[i] = bucket{userHash: userHash}
	}
	found := s.buckets[i]
	copy(s.buckets[1:], s.buckets[:i])
	s.buckets[0] = found
	return &s.buckets[0]
}
