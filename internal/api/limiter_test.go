package api

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAUserGetsABurstAndThenTheRate(t *testing.T) {
	l := newLimiter(5)
	at := time.Now()
	for range 5 {
		assert.Zero(t, l.take("bob", at))
	}
	assert.Equal(t, 200*time.Millisecond, l.take("bob", at))

	allowed := 0
	for range 10_000 {
		if at = at.Add(time.Millisecond); l.take("bob", at) == 0 {
			allowed++
		}
	}
	assert.Equal(t, 50, allowed, "refused claims must cost nothing")
}

func TestAFloodOfUsersDoesNotFreeABusyUser(t *testing.T) {
	l := newLimiter(1)
	at := time.Now()
	require.Zero(t, l.take("bob", at))
	for i := range 2 * maxLimitedUsers {
		if l.take(strconv.Itoa(i), at) != 0 || l.take("bob", at) == 0 {
			t.Fatalf("wrong answer at user %d", i)
		}
	}
}

func TestAQuietUserIsRememberedInACrowd(t *testing.T) {
	l, at := newLimiter(1), time.Now()
	const crowd = maxLimitedUsers / 2
	for i := range crowd {
		require.Zero(t, l.take(strconv.Itoa(i), at))
	}
	remembered := 0
	for i := range crowd {
		if l.take(strconv.Itoa(i), at) > 0 {
			remembered++
		}
	}
	assert.Greater(t, remembered, crowd*95/100)
}

// BenchmarkLimiter is a drop's crowd: more users than are remembered, on every core.
func BenchmarkLimiter(b *testing.B) {
	crowd := make([]string, 16*maxLimitedUsers)
	for i := range crowd {
		crowd[i] = "user-" + strconv.Itoa(i)
	}
	l := newLimiter(5)
	at := time.Now()
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := rand.N(len(crowd)); pb.Next(); i++ {
			l.take(crowd[i%len(crowd)], at)
		}
	})
}
