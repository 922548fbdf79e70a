package api

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAUserGetsABurstAndThenTheRate(t *testing.T) {
	l, err := newLimiter(5)
	require.NoError(t, err)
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

func TestAFloodOfUsersNeitherGrowsTheLimiterNorFreesABusyUser(t *testing.T) {
	l, err := newLimiter(1)
	require.NoError(t, err)
	at := time.Now()
	require.Zero(t, l.take("bob", at))
	for i := range 2 * maxLimitedUsers {
		if l.take(strconv.Itoa(i), at) != 0 || l.take("bob", at) == 0 {
			t.Fatalf("wrong answer at user %d", i)
		}
	}
	assert.Equal(t, maxLimitedUsers, l.fullAt.Len())
}
