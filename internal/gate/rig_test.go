package gate

import (
	"crypto/rand"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"coupond/internal/gate/redisconn"
	"coupond/issuance"
	"coupond/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func gateOn(t *testing.T, r *redisconn.Client, level redisconn.Durability) *Gate {
	t.Cleanup(r.Close)
	return New(Config{Redis: r, Deployment: "test", Durability: level, MinReplicas: 1, Log: slog.New(slog.DiscardHandler)})
}

func gateAt(t *testing.T, url string, level redisconn.Durability) *Gate {
	r, err := redisconn.Connect(url, nil)
	require.NoError(t, err)
	return gateOn(t, r, level)
}

// onBoth runs a test on a real Redis and on the embedded one.
func onBoth(t *testing.T, test func(*testing.T, *Gate)) {
	t.Run("redis", func(t *testing.T) {
		test(t, gateAt(t, testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true}).URL(), redisconn.Memory))
	})
	t.Run("embedded", func(t *testing.T) { test(t, gateOn(t, redisconn.Embed(), redisconn.Memory)) })
}

func newCoupon(id int64, terms issuance.Terms) *issuance.Coupon {
	return &issuance.Coupon{ID: id, UID: rand.Text()[:16], Terms: terms, Version: 1, Epoch: 1}
}

// opened returns a coupon whose gate is open and empty.
func opened(t *testing.T, g *Gate, id int64, terms issuance.Terms) *issuance.Coupon {
	c := newCoupon(id, terms)
	require.NoError(t, closed(t, g, c).Open(t.Context(), c, Opening{}))
	return c
}

func closed(t *testing.T, g *Gate, c *issuance.Coupon) *Lock {
	lock, err := g.Lock(t.Context(), c)
	require.NoError(t, err)
	require.NotNil(t, lock)
	return lock
}

func try(t *testing.T, g *Gate, c *issuance.Coupon, users ...string) (issuance.Verdict, error) {
	return g.Decide(t.Context(), issuance.Call{Coupon: c, Users: users, Slots: len(users)})
}

func claim(t *testing.T, g *Gate, c *issuance.Coupon, users ...string) issuance.Verdict {
	v, err := try(t, g, c, users...)
	require.NoError(t, err)
	return v
}

func codes(v issuance.Verdict) (codes []issuance.Code) {
	for _, outcome := range v.Outcomes {
		codes = append(codes, outcome.Code)
	}
	return codes
}

func ledgerOf(t *testing.T, g *Gate, c *issuance.Coupon) (entries []*issuance.Entry) {
	for page, err := range g.Ledger(t.Context(), c) {
		require.NoError(t, err)
		entries = append(entries, page...)
	}
	return entries
}
