// Package cluster is how the instances of a deployment work together. They talk
// only through the store.
//
// Every change to a coupon takes the deployment's next revision. Each instance polls
// for revisions to keep its [Cache], and its heartbeat says which revision it has
// seen, and which it has settled: every gate call from before, on the coupon that it
// changed, has ended, and the queue's backend has its winners. An edit waits until it
// is seen everywhere, and a recovery until it is settled.
//
// An instance that goes silent is evicted. Its row then stays as a mark, since Redis may
// have the only copy of its last wins, until package recovery has made sure of them.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"coupond/internal/gate/redisconn"
	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
)

const (
	// minBeatGap is the least time between beats that only report progress.
	minBeatGap = 20 * time.Millisecond
	// evictEvery is how often an instance looks for silent peers, and for marks.
	evictEvery = issuance.InstanceLease / 5
)

// ErrReplaced means that the database is no longer the one that the instance started on.
var ErrReplaced = errors.New("the database has been replaced by a restored one, or by another deployment's; restart coupond")

// Config describes an instance to the others.
type Config struct {
	Store *store.Store
	// Topic is what it produces to, or nil.
	Topic *store.Topic
	// Durability is the level at which it shows wins.
	Durability redisconn.Durability
	Log        *slog.Logger
}

// Member is this instance, as one of the deployment's.
type Member struct {
	*Cache
	cfg       Config
	id        string
	throttled *slog.Logger
	// wakeUp starts the next round at once.
	wakeUp   chan struct{}
	lease    lease
	inFlight inFlight
	// lastMark is the revision of the latest mark at the last look, or 0 for none.
	lastMark atomic.Int64
	// peers and topics are read once for all who wait for a revision at the same time.
	peers  pace.Shared[[]store.Instance]
	topics pace.Shared[store.TopicList]

	// Only the rounds use these: what the last poll read, and the last beat.
	polled   store.Head
	reported store.Instance
}

// Join registers an instance and reads the coupons. The caller starts Run.
func Join(ctx context.Context, cfg Config) (*Member, error) {
	m := &Member{
		Cache: newCache(cfg.Store), cfg: cfg, id: store.NewID(), throttled: pace.Throttle(cfg.Log),
		wakeUp: make(chan struct{}, 1), inFlight: inFlight{calls: map[callKey]int{}, overtaken: map[callKey]bool{}},
	}
	m.peers = pace.Share(issuance.HeartbeatTimeout, m.readPeers)
	m.topics = pace.Share(issuance.HeartbeatTimeout, cfg.Store.Topics)
	return m, m.round(ctx)
}

// Run polls and beats until ctx ends, and then leaves.
func (m *Member) Run(ctx context.Context) error {
	defer m.Leave(ctx)
	evictions := time.NewTicker(evictEvery)
	defer evictions.Stop()
	// The time to the next round counts from the start of the last, as the cache's freshness
	// does. A store that is far away then does not make the cache stale between rounds.
	next := time.NewTimer(issuance.PollEvery)
	defer next.Stop()
	failing := false // an outage is logged once when it starts, and once when it ends
	for {
		work := m.round
		select {
		case <-next.C:
		case <-m.wakeUp:
		case <-evictions.C:
			work = m.roundWithEvictions
		case <-ctx.Done():
			return nil
		}
		next.Reset(issuance.PollEvery)
		bounded, cancel := context.WithTimeout(ctx, issuance.HeartbeatTimeout)
		err := work(bounded)
		cancel()
		switch {
		case errors.Is(err, ErrReplaced) || errors.Is(err, store.ErrBehind):
			return err
		case err != nil && !failing && ctx.Err() == nil:
			m.cfg.Log.Warn("lost the store", "error", err)
		case err == nil && failing:
			m.cfg.Log.Info("the store is back")
		}
		failing = err != nil
	}
}

func (m *Member) wake() {
	select {
	case m.wakeUp <- struct{}{}:
	default:
	}
}

// round beats if that is due, and then polls. The order matters: a recovery that starts
// after the beat waits for this instance, and one that started before it is in the poll.
func (m *Member) round(ctx context.Context) error {
	m.lease.startRound()
	if !m.lease.isHeld() || m.lease.sinceBeat() >= issuance.BeatEvery {
		// Without a beat there is no poll. An instance that has been evicted could
		// otherwise see the revision that bars it, and win again without being a member.
		if err := m.beat(ctx); err != nil {
			return err
		}
	}
	began := time.Now()
	if err := m.poll(ctx); err != nil {
		return err
	}
	m.markPolled(began)
	m.lease.setHeld(true)

	// Someone may be waiting to hear of progress, so that is not left to the next beat.
	if m.self() != m.reported && m.lease.sinceBeat() >= minBeatGap {
		return m.beat(ctx)
	}
	return nil
}

func (m *Member) roundWithEvictions(ctx context.Context) error {
	if err := m.round(ctx); err != nil {
		return err
	}
	_, err := m.readPeers(ctx)
	return err
}

func (m *Member) self() store.Instance {
	seen, settled := m.inFlight.progress()
	return store.Instance{ID: m.id, Seen: seen, Settled: settled, Durability: string(m.cfg.Durability)}
}

func (m *Member) beat(ctx context.Context) error {
	self := m.self()
	listed, err := m.cfg.Store.Beat(ctx, self)
	if err == nil && !listed { // it is new, or has been evicted
		m.lease.setHeld(false)
		err = m.cfg.Store.Join(ctx, self, m.cfg.Topic)
	}
	if err != nil {
		return err
	}
	m.lease.noteBeat()
	m.reported = self
	return nil
}

// HasSeen reports whether the cache has every change up to a revision.
func (m *Member) HasSeen(revision int64) bool { return m.self().Seen >= revision }

// StoreUpFor returns how long this instance has had the store without a break, or
// 0 if it does not have it now.
func (m *Member) StoreUpFor() time.Duration { return m.lease.beatingFor() }

// Leave ends the membership, so that nobody waits for this instance. Unless it has
// drained, it leaves a mark.
func (m *Member) Leave(ctx context.Context) {
	m.lease.setHeld(false)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), issuance.HeartbeatTimeout)
	defer cancel()
	leave := m.cfg.Store.Leave
	if !m.Drained() {
		leave = m.cfg.Store.Abandon
	}
	if err := leave(ctx, m.id); err != nil {
		m.cfg.Log.Warn("the heartbeat is left to lapse", "error", err)
	}
}
