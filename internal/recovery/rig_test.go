package recovery

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/gate/redisconn"
	"coupond/internal/metrics"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/test/testbed"
	"coupond/writer"
)

const patience, tick = time.Minute, 10 * time.Millisecond

func TestMain(m *testing.M) { testbed.Main(m) }

// rig is one instance without a queue or a scan, and one open coupon.
type rig struct {
	*testing.T
	Config
	reconciler *Reconciler
	redis      *testbed.Redis
	db         *testbed.Database
	id         int64
}

func newRig(t *testing.T, total int64) *rig {
	t.Parallel()
	ctx := t.Context()
	r := &rig{T: t, redis: testbed.RedisFor(t, testbed.RedisOptions{}), db: testbed.DatabaseFor(t)}
	r.Log, r.Observe = slog.New(slog.DiscardHandler), func(bool, time.Duration) {}
	client, err := redisconn.Connect(r.redis.URL(), nil)
	require.NoError(t, err)
	r.Store, err = store.OpenMySQL(ctx, r.db.DSN(), nil, store.Migrate)
	require.NoError(t, err)
	c, _, err := r.Store.Create(ctx, issuance.Terms{Name: "test", Total: total, Access: issuance.AccessUser})
	require.NoError(t, err)
	r.Member, err = cluster.Join(ctx, cluster.Config{Store: r.Store, Log: r.Log})
	require.NoError(t, err)
	r.Gate = gate.New(gate.Config{Redis: client, Deployment: r.Store.Deployment, Durability: redisconn.Memory, Log: r.Log})
	w := writer.New(r.Store, r.Gate, metrics.New(metrics.Sources{}), r.Log)
	r.Writer, r.Barrier = w, cluster.Barrier{Member: r.Member}
	r.id, r.reconciler = c.ID, New(r.Config)

	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(t, r.Member.Run(ctx)) })
	wg.Go(func() { assert.NoError(t, w.Run(ctx)) })
	t.Cleanup(r.Store.Close)
	t.Cleanup(client.Close)
	t.Cleanup(wg.Wait)
	r.reconcile()
	return r
}

func (r *rig) coupon() *issuance.Coupon {
	c, err := r.Store.Coupon(context.WithoutCancel(r.Context()), r.id)
	assert.NoError(r, err)
	return c.Coupon
}

func (r *rig) reconcile() {
	assert.Eventually(r, func() bool {
		done, _ := r.reconciler.Reconcile(r.Context(), r.coupon())
		return done
	}, patience, tick)
}

func (r *rig) claim(users ...string) issuance.Verdict {
	v, err := r.Gate.Decide(r.Context(), issuance.Call{Coupon: r.coupon(), Users: users, Slots: len(users), Revision: math.MaxInt32})
	require.NoError(r, err)
	return v
}

// store writes an entry, and waits until it has left the ledger.
func (r *rig) store(e *issuance.Entry) {
	_, err := r.Writer.Write(r.Context(), []*issuance.Entry{e})
	require.NoError(r, errors.Join(err, r.Gate.Confirm(r.Context(), []*issuance.Entry{e})))
}

func (r *rig) key(suffix string) string {
	keys := r.redis.Client().Keys(r.Context(), "*:"+r.coupon().UID+":"+suffix).Val()
	require.Len(r, keys, 1)
	return keys[0]
}

// requireHolders checks that gate and store both have these users, from serial 1,
// and that the next winner follows them.
func (r *rig) requireHolders(users ...string) {
	var stored []string
	require.NoError(r, r.db.DB.Select(&stored, "SELECT user_id FROM issuances ORDER BY serial"))
	require.Equal(r, users, stored)
	v := r.claim(append(users, "next")...)
	require.Equal(r, []string{"next"}, v.Winners.Users)
	require.Equal(r, int64(len(users)+1), v.Winners.FirstSerial)
}
