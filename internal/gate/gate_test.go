package gate

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/gate/redisconn"
	"coupond/issuance"
	"coupond/test/testbed"
)

var ten = issuance.Terms{Total: 10}

func TestTheGateFailsClosed(t *testing.T) {
	onBoth(t, func(t *testing.T, g *Gate) {
		client, ctx := g.cfg.Redis.Commands, t.Context()
		for name, harm := range map[string]func(c *issuance.Coupon, keys [3]string){
			"without its state":   func(_ *issuance.Coupon, keys [3]string) { client.Del(ctx, keys[0]) },
			"without its holders": func(_ *issuance.Coupon, keys [3]string) { client.Del(ctx, keys[1]) },
			"without its ledger":  func(_ *issuance.Coupon, keys [3]string) { client.Del(ctx, keys[2]) },
			"short of a holder":   func(_ *issuance.Coupon, keys [3]string) { client.HDel(ctx, keys[1], "a") },
			"behind the epoch":    func(c *issuance.Coupon, _ [3]string) { c.Epoch++ },
			"behind a serial that was seen": func(_ *issuance.Coupon, keys [3]string) {
				client.HDel(ctx, keys[1], "b")
				client.HSet(ctx, keys[0], "serial", 1, "count", 1)
			},
		} {
			clear(g.seen)
			c := opened(t, g, 1, ten)
			require.NotNil(t, claim(t, g, c, "a", "b").Winners)
			harm(c, g.keys.gate(c.ID, c.UID))
			v := claim(t, g, c, "a", "c")
			assert.Equal(t, []issuance.Code{issuance.Recovering, issuance.Recovering}, codes(v), name)
			assert.True(t, v.NeedsRepair, name)
		}
	})
}

func TestTheGateFailsClosedUnderAnotherIdentity(t *testing.T) {
	server := testbed.RedisFor(t, testbed.RedisOptions{})
	g := gateAt(t, server.URL(), redisconn.AOF)
	for id, change := range []func(){
		func() {
			server.Kill()
			require.NoError(t, server.Restart())
		},
		func() { // as in a failover and back: the process and the connection stay
			host, port, err := net.SplitHostPort(testbed.RedisFor(t, testbed.RedisOptions{Password: "so that it never syncs"}).Addr)
			require.NoError(t, err)
			require.NoError(t, server.Client().Do(t.Context(), "replicaof", host, port).Err())
			require.NoError(t, server.Client().Do(t.Context(), "replicaof", "no", "one").Err())
		},
	} {
		c := opened(t, g, int64(id), ten)
		require.NotNil(t, claim(t, g, c, "a").Winners)
		change()
		require.Eventually(t, func() bool {
			v, err := try(t, g, c, "a")
			return err == nil && v.Outcomes[0].Code == issuance.Recovering
		}, 10*time.Second, 10*time.Millisecond)
	}
}

func TestOnlyTheHolderOfTheLockMayWrite(t *testing.T) {
	onBoth(t, func(t *testing.T, g *Gate) {
		ctx, c := t.Context(), newCoupon(1, ten)
		rows := []issuance.Holding{{Issuance: issuance.Issuance{CouponID: 1, UserID: "a", Serial: 4, IssuedAt: 5}}}
		stale := closed(t, g, c)
		rival, err := g.Lock(ctx, c)
		require.NoError(t, err)
		require.Nil(t, rival, "the lease is running")

		require.NoError(t, stale.Abandon(ctx))
		current := closed(t, g, c)
		assert.ErrorIs(t, stale.Renew(ctx), ErrLockLost)
		assert.ErrorIs(t, stale.Load(ctx, rows), ErrLockLost)
		assert.ErrorIs(t, stale.Open(ctx, c, Opening{}), ErrLockLost)
		assert.ErrorIs(t, stale.Unlock(ctx, c, 0), ErrLockLost)

		require.NoError(t, current.Load(ctx, rows))
		assert.ErrorIs(t, stale.Clear(ctx), ErrLockLost)
		assert.ErrorIs(t, current.Open(ctx, c, Opening{Count: 2, Serial: 4}), ErrLockLost, "the set is short of the store's count")
		require.NoError(t, current.Open(ctx, c, Opening{Count: 1, Serial: 4}))
		v := claim(t, g, c, "a", "b")
		assert.Equal(t, rows[0].Issuance, v.Outcomes[0].Issuance)
		assert.Equal(t, int64(5), v.Winners.FirstSerial)

		rival, err = g.Lock(ctx, c)
		require.NoError(t, err)
		assert.Nil(t, rival, "a sound gate is left open")
	})
}

func TestFullBatchesOfManyCouponsAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, g *Gate) {
		const calls = 10
		var wg sync.WaitGroup
		for id := range int64(4) {
			c := opened(t, g, id, issuance.Terms{Total: issuance.MaxTotal})
			wg.Go(func() {
				for call := range calls {
					users := make([]string, issuance.MaxBatch)
					for i := range users {
						users[i] = fmt.Sprintf("%0*d", issuance.MaxIDBytes, call*issuance.MaxBatch+i)
					}
					v, err := try(t, g, c, users...)
					if assert.NoError(t, err) {
						assert.Equal(t, users, v.Winners.Users)
					}
				}
			})
			defer func() { assert.Len(t, ledgerOf(t, g, c), calls) }()
		}
		wg.Wait()
	})
}

func TestALostReplyIsUnknownAndTheCallIsNotSentAgain(t *testing.T) {
	server := testbed.RedisFor(t, testbed.RedisOptions{})
	proxy := testbed.ProxyFor(t, server.Addr)
	g := gateAt(t, server.URLVia(proxy.Addr), redisconn.AOF)
	c := opened(t, g, 1, ten)
	claim(t, g, c, "loads the script")

	proxy.DropReply("unlucky")
	_, err := try(t, g, c, "unlucky")
	assert.Equal(t, issuance.OutcomeUnknown, issuance.CodeOf(err))
	v := claim(t, g, c, "unlucky")
	assert.Equal(t, issuance.AlreadyIssued, v.Outcomes[0].Code)
	assert.True(t, v.Outcomes[0].Pending)
	assert.Len(t, ledgerOf(t, g, c), 2)
}

func TestAReplyThatIsCutShortIsAnError(t *testing.T) {
	client := redis.NewClient(&redis.Options{MaxRetries: -1, Protocol: 2, DisableIdentity: true, Dialer: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			for _, reply := range []string{"-ERR unknown command\r\n", "*4\r\n$3\r\n1-1\r\n"} { // to HELLO, then to the script
				_, _ = far.Read(make([]byte, 1024))
				_, _ = far.Write([]byte(reply))
			}
		}()
		return near, nil
	}})
	defer client.Close()
	call := scriptCall{reply: &ledgerReply{}}
	err := call.readResult(ledgerScript.EvalSha(t.Context(), client, nil))
	assert.Equal(t, issuance.OutcomeUnknown, issuance.CodeOf(err))
}

func TestAClusterIsUsableWhileADeposedPrimaryIsDown(t *testing.T) {
	ctx, cluster := t.Context(), testbed.ClusterFor(t, testbed.RedisOptions{NoFsync: true})
	deposed, err := cluster.Primary(ctx, "any")
	require.NoError(t, err)
	deposed.Kill()
	r := gateAt(t, cluster.URL(), redisconn.Replica).cfg.Redis
	assert.Eventually(t, func() bool {
		_, err := r.Check(ctx, redisconn.Replica, 1)
		return err == nil
	}, time.Minute, 100*time.Millisecond)
}

func TestARedisThatRefusesWritesTakesNothing(t *testing.T) {
	server := testbed.RedisFor(t, testbed.RedisOptions{})
	g, ctx := gateAt(t, server.URL(), redisconn.AOF), t.Context()
	c := opened(t, g, 1, ten)
	for setting, restore := range map[string]string{"maxmemory": "0", "min-replicas-to-write": "0"} {
		won := claim(t, g, c, "before "+setting).Winners
		require.NoError(t, server.Client().ScriptFlush(ctx).Err())
		require.NoError(t, server.Client().ConfigSet(ctx, setting, "1").Err())

		_, err := try(t, g, c, "during "+setting)
		assert.Equal(t, issuance.Unavailable, issuance.CodeOf(err), "%s: %v", setting, err)
		assert.Equal(t, issuance.AlreadyIssued, claim(t, g, c, won.Users[0]).Outcomes[0].Code, "a holder is still answered")
		if setting == "maxmemory" {
			assert.NoError(t, g.Confirm(ctx, []*issuance.Entry{won}), "confirming frees memory")
		}

		require.NoError(t, server.Client().ConfigSet(ctx, setting, restore).Err())
		assert.Equal(t, won.FirstSerial+1, claim(t, g, c, "during "+setting).Winners.FirstSerial)
	}
	server.Kill()
	_, _ = try(t, g, c, "finds the connection broken")
	_, err := try(t, g, c, "late")
	assert.Equal(t, issuance.Unavailable, issuance.CodeOf(err))
}

func TestAVerdictIsDurableOnlyWhenRedisGivesTheLevel(t *testing.T) {
	syncing, forgetful := testbed.RedisFor(t, testbed.RedisOptions{}), testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true})
	for id, row := range []struct {
		server  *testbed.Redis
		level   redisconn.Durability
		durable bool
	}{{syncing, redisconn.AOF, true}, {forgetful, redisconn.AOF, false}, {forgetful, redisconn.Memory, true}, {syncing, redisconn.Commit, false}, {syncing, redisconn.Replica, false}} {
		g := gateAt(t, row.server.URL(), row.level)
		assert.Equal(t, row.durable, claim(t, g, opened(t, g, int64(id), ten), "a").Durable, "row %d", id)
	}
}

func TestAPendingHolderIsDurableOnlyOnceAReplicaHasIt(t *testing.T) {
	ctx, sentinel := t.Context(), testbed.SentinelFor(t, testbed.RedisOptions{NoFsync: true})
	first, second := gateAt(t, sentinel.URL(), redisconn.Replica), gateAt(t, sentinel.URL(), redisconn.Replica)
	c := opened(t, first, 1, ten)
	require.Eventually(t, func() bool { return claim(t, second, c, "warm").Durable }, 20*time.Second, 50*time.Millisecond)

	replicas, err := sentinel.Replicas(ctx)
	require.NoError(t, err)
	for _, replica := range replicas {
		replica.Pause()
		defer replica.Resume()
	}
	assert.False(t, claim(t, first, c, "a").Durable)
	v := claim(t, second, c, "a")
	require.Equal(t, issuance.AlreadyIssued, v.Outcomes[0].Code)
	assert.False(t, v.Durable, "this connection wrote nothing of the win, yet must wait for it")
}
