package server

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/metrics"
	"coupond/issuance"
)

const tallyEvery = 250 * time.Millisecond

// tallies counts each coupon's answers, and adds them to the other instances' in Redis.
type tallies struct {
	gate    *gate.Gate
	member  *cluster.Member
	metrics *metrics.Metrics
	log     *slog.Logger
	outage  rate.Sometimes

	mu       sync.Mutex
	byCoupon map[int64]gate.Tally
}

func newTallies(g *gate.Gate, c *cluster.Member, m *metrics.Metrics, log *slog.Logger) *tallies {
	return &tallies{
		gate: g, member: c, metrics: m, log: log,
		outage: rate.Sometimes{Interval: 5 * time.Second}, byCoupon: map[int64]gate.Tally{},
	}
}

func (t *tallies) observe(couponID int64, outcomes []issuance.Outcome, err error) {
	if err == nil {
		t.metrics.ObserveBatch(len(outcomes))
	} else {
		t.outage.Do(func() { t.log.Warn("claims could not be decided", "error", err) })
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	tally := t.of(couponID)
	// Like outcomes come in runs, and a run costs one map access.
	for start, i := 0, 1; i <= len(outcomes); i++ {
		if i == len(outcomes) || outcomes[i].Code != outcomes[start].Code {
			tally[outcomes[start].Code] += int64(i - start)
			start = i
		}
	}
}

func (t *tallies) addSoldOut(couponID, claims int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.of(couponID)[issuance.SoldOut] += claims
}

func (t *tallies) of(couponID int64) gate.Tally {
	if t.byCoupon[couponID] == nil {
		t.byCoupon[couponID] = gate.Tally{}
	}
	return t.byCoupon[couponID]
}

func (t *tallies) flush(ctx context.Context) {
	counted := map[*issuance.Coupon]gate.Tally{}
	t.mu.Lock()
	for id, tally := range t.byCoupon {
		if c := t.member.Get(id); !c.Freed {
			counted[c] = tally
		}
	}
	clear(t.byCoupon)
	t.mu.Unlock()
	_ = t.gate.AddTallies(ctx, counted) // a gap in a chart is no harm
}
