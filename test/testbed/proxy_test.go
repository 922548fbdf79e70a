package testbed_test

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

const (
	patience = time.Minute
	glance   = 10 * time.Millisecond
	// silence is how long a test listens to be sure that no answer comes.
	silence = 200 * time.Millisecond
)

// proxiedRedis returns a direct client, a proxy, and a connected client behind
// the proxy that never retries.
func proxiedRedis(t *testing.T) (direct *redis.Client, proxy *testbed.Proxy, behind *redis.Client) {
	r := testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true})
	proxy = testbed.ProxyFor(t, r.Addr)
	behind = redis.NewClient(&redis.Options{Addr: proxy.Addr, MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true})
	t.Cleanup(func() { _ = behind.Close() })
	require.NoError(t, behind.Ping(t.Context()).Err())
	return r.Client(), proxy, behind
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), silence)
	t.Cleanup(cancel)
	return ctx
}

func TestCutHoldsRequestsUntilHealed(t *testing.T) {
	direct, proxy, behind := proxiedRedis(t)
	proxy.Cut()
	require.ErrorIs(t, behind.Incr(briefly(t), "n").Err(), os.ErrDeadlineExceeded)
	require.Zero(t, direct.Exists(t.Context(), "n").Val())

	require.NoError(t, proxy.Heal())
	require.Eventually(t, func() bool { return direct.Get(t.Context(), "n").Val() == "1" }, patience, glance)
}

func TestSeverRefusesUntilHealed(t *testing.T) {
	_, proxy, behind := proxiedRedis(t)
	proxy.Sever()
	require.Error(t, behind.Ping(t.Context()).Err())
	require.ErrorIs(t, behind.Ping(t.Context()).Err(), syscall.ECONNREFUSED)

	require.NoError(t, proxy.Heal())
	require.NoError(t, behind.Ping(t.Context()).Err())
}

func TestALostReplyStillTakesEffectOnce(t *testing.T) {
	direct, proxy, behind := proxiedRedis(t)

	proxy.DropReply("incr")
	require.NoError(t, behind.Ping(t.Context()).Err())
	require.Error(t, behind.Incr(t.Context(), "n").Err())
	require.Equal(t, "1", direct.Get(t.Context(), "n").Val())
	require.EqualValues(t, 2, behind.Incr(t.Context(), "n").Val())

	trap := proxy.SwallowReply("incr")
	require.ErrorIs(t, behind.Incr(briefly(t), "n").Err(), os.ErrDeadlineExceeded)
	select {
	case <-trap.Fired():
	case <-time.After(patience):
		t.Fatal("the trap never fired")
	}
	require.EqualValues(t, 4, behind.Incr(t.Context(), "n").Val())
}

func TestCallbacksRunAtTheirStep(t *testing.T) {
	direct, proxy, behind := proxiedRedis(t)
	require.NoError(t, behind.Set(t.Context(), "n", 41, 0).Err())
	steps := make(chan string, 4)
	note := func(step string) func() {
		return func() { steps <- step + " " + direct.Get(t.Context(), "n").Val() }
	}
	proxy.OnRequest("set", note("an earlier request"))
	proxy.OnRequest("incr", note("cancelled")).Cancel()
	proxy.OnRequest("incr", note("request"))
	proxy.OnReplyTo("incr", note("reply to"))
	proxy.OnReply(":42", note("reply"))

	require.EqualValues(t, 42, behind.Incr(t.Context(), "n").Val())
	require.Len(t, steps, 3)
	require.Equal(t, []string{"request 41", "reply to 42", "reply 42"}, []string{<-steps, <-steps, <-steps})
}

func TestLargeValuesPassUnchanged(t *testing.T) {
	_, _, behind := proxiedRedis(t)
	value := strings.Repeat("0123456789abcdefg", 1<<16)
	require.Equal(t, value, behind.Echo(t.Context(), value).Val())
}
