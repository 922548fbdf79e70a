package recovery

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/internal/store"
)

const (
	// maxAlarms is how many coupons may wait to be mended. Further alarms are
	// dropped, and come again with the next claim or patrol.
	maxAlarms = 4096
	// How many coupons are mended at once for alarms, and for the patrol.
	alarmWorkers  = 32
	patrolWorkers = 8
	// mendGap is the least time between two looks at one coupon for alarms, and
	// failureGap the most that is added after an attempt that lost to another.
	mendGap    = 50 * time.Millisecond
	failureGap = time.Second
	// The patrol looks at patrolBatch coupons and then rests, unless one needed
	// mending: then Redis has probably gone backwards for all of them.
	patrolBatch = 64
	patrolRest  = time.Second
)

// Enqueue asks for a coupon's gate to be mended soon. It does not block.
func (m *Reconciler) Enqueue(id int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.alarmed[id] {
		return
	}
	select {
	case m.alarms <- id:
		m.alarmed[id] = true
	default:
	}
}

// Run answers alarms and patrols until ctx ends.
func (m *Reconciler) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	for range alarmWorkers {
		wg.Go(func() { m.answerAlarms(ctx) })
	}
	for pace.Sleep(ctx, patrolRest) == nil {
		m.Scan(ctx, patrolRest)
	}
	wg.Wait()
	return nil
}

func (m *Reconciler) answerAlarms(ctx context.Context) {
	for {
		select {
		case id := <-m.alarms:
			m.visit(ctx, id)
			_ = pace.Sleep(ctx, mendGap)
			m.mu.Lock()
			delete(m.alarmed, id)
			m.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

// Scan visits every coupon once, newest first, so that a gate is usually
// reopened before a claim finds it closed.
func (m *Reconciler) Scan(ctx context.Context, rest time.Duration) {
	ids := m.cfg.Member.IDs()
	for len(ids) > 0 && ctx.Err() == nil {
		began := time.Now()
		var visits errgroup.Group
		visits.SetLimit(patrolWorkers)
		batch := ids[:min(len(ids), patrolBatch)]
		for _, id := range batch {
			visits.Go(func() error {
				m.visit(ctx, id)
				return nil
			})
		}
		_ = visits.Wait()
		if ids = ids[len(batch):]; len(ids) > 0 && !m.recoveredSince(began, batch) {
			_ = pace.Sleep(ctx, rest)
		}
	}
}

func (m *Reconciler) recoveredSince(t time.Time, ids []int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range ids {
		if m.opened[id].at.After(t) {
			return true
		}
	}
	return false
}

func (m *Reconciler) visit(ctx context.Context, id int64) {
	c := m.cfg.Member.Get(id)
	if c == nil {
		return
	}
	_, err := m.Reconcile(ctx, c)
	if err == nil {
		return
	}
	m.cfg.Log.Debug("could not mend a gate", "coupon", id, "error", err)
	if errors.Is(err, store.ErrMoved) || errors.Is(err, gate.ErrClosed) {
		_ = pace.Sleep(ctx, failureGap/2+rand.N(failureGap/2))
	} else {
		_ = pace.Sleep(ctx, 4*mendGap)
	}
}
