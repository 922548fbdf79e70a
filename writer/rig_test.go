package writer

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/gate"
	"coupond/internal/gate/redisconn"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/test/testbed"
)

const patience, tick = time.Minute, 10 * time.Millisecond

func TestMain(m *testing.M) { testbed.Main(m) }

// rig is a running writer between a real gate and a real store, with one open coupon.
type rig struct {
	*testing.T
	writer         *Writer
	gate           *gate.Gate
	store          *store.Store
	redis          *testbed.Redis
	mysql          *testbed.Proxy
	database       *testbed.Database
	coupon         *issuance.Coupon
	retries, swept atomic.Int64
}

func (r *rig) ObserveWrite(int, time.Duration) {}
func (r *rig) ObserveParked(int)               {}
func (r *rig) ObserveWriteRetry()              { r.retries.Add(1) }
func (r *rig) ObserveSweep(n int)              { r.swept.Add(int64(n)) }

func newRig(t *testing.T) *rig {
	t.Parallel()
	ctx, log, db := t.Context(), slog.New(slog.DiscardHandler), testbed.DatabaseFor(t)
	r := &rig{T: t, database: db, redis: testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true}), mysql: testbed.ProxyFor(t, db.Server.Addr)}
	client, err := redisconn.Connect(r.redis.URL(), nil)
	require.NoError(t, err)
	r.store, err = store.OpenMySQL(ctx, db.DSNVia(r.mysql.Addr), nil, store.Migrate)
	require.NoError(t, err)
	r.gate = gate.New(gate.Config{Redis: client, Deployment: r.store.Deployment, Durability: redisconn.Memory, Log: log})

	c, _, err := r.store.Create(ctx, issuance.Terms{Name: "test", Total: 100_000, Access: issuance.AccessUser})
	require.NoError(t, err)
	c, err = r.store.RaiseEpoch(ctx, c.ID, 0)
	require.NoError(t, err)
	lock, err := r.gate.Lock(ctx, c.Coupon)
	require.NoError(t, err)
	require.NoError(t, lock.Open(ctx, c.Coupon, gate.Opening{}))

	r.coupon, r.writer = c.Coupon, New(r.store, r.gate, r, log)
	ended := make(chan error)
	go func() { ended <- r.writer.Run(ctx) }()
	t.Cleanup(r.store.Close)
	t.Cleanup(client.Close)
	t.Cleanup(func() { require.NoError(t, <-ended) })
	return r
}

func (r *rig) win(users ...string) *issuance.Entry {
	v, err := r.gate.Decide(r.Context(), issuance.Call{Coupon: r.coupon, Users: users, Slots: len(users)})
	require.NoError(r, err)
	return v.Winners
}

func (r *rig) write(entries ...*issuance.Entry) []issuance.WriteResult {
	results, err := r.writer.Write(r.Context(), entries)
	assert.NoError(r, err)
	return results
}

func (r *rig) backlog() int64 {
	info, err := r.gate.Inspect(r.Context(), r.coupon)
	assert.NoError(r, err)
	return info.Backlog
}

func (r *rig) awaitBacklog(want int64) {
	require.Eventually(r, func() bool { return r.backlog() == want }, patience, tick)
}

func (r *rig) rows() int64 {
	n, err := r.store.Recount(r.Context(), r.coupon.ID)
	require.NoError(r, err)
	return n.Rows
}
