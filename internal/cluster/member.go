// Package cluster is how the instances of a deployment work together. They talk
// only through the store.
//
// Every change to a coupon takes the deployment's next revision. Each instance polls
// for revisions to keep its [Cache], and its heartbeat says which revision it has
// seen, and which it has settled: every gate call from before has ended, and the
// queue's backend has its winners. An edit waits until it is seen everywhere, and a
// recovery until it is settled.
package cluster

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"coupond/internal/store"
	"coupond/issuance"
)

const (
	// minBeatGap is the least time between beats that only report progress.
	minBeatGap = 20 * time.Millisecond
	// pollPage is how many changed coupons one query reads.
	pollPage = 500
)

// ErrReplaced means that the database now belongs to another deployment.
var ErrReplaced = errors.New("the database has been replaced by another deployment's; restart coupond")

// Member is this instance, as one of the deployment's.
type Member struct {
	*Cache
	store *store.Store
	id    string
	topic *store.Topic
	log   *slog.Logger
	// wakeUp starts the next round at once.
	wakeUp   chan struct{}
	lease    lease
	inFlight inFlight

	// Only the rounds use these: the revision that has been read, and the last beat.
	revision int64
	reported store.Instance
}

// Join registers an instance and reads the coupons. Topic is what it produces to,
// or nil. The caller starts Run.
func Join(ctx context.Context, s *store.Store, topic *store.Topic, log *slog.Logger) (*Member, error) {
	m := &Member{
		Cache: newCache(), store: s, id: store.NewID(), topic: topic, log: log,
		wakeUp: make(chan struct{}, 1), inFlight: inFlight{calls: map[int64]int{}},
	}
	return m, m.round(ctx)
}

// Run polls and beats until ctx ends, and then leaves.
func (m *Member) Run(ctx context.Context) error {
	defer m.Leave(ctx)
	evictions := time.NewTicker(issuance.OutageAfter)
	defer evictions.Stop()
	failing := false // an outage is logged once when it starts, and once when it ends
	for {
		work := m.round
		select {
		case <-time.After(issuance.PollEvery):
		case <-m.wakeUp:
		case <-evictions.C:
			work = m.roundWithEvictions
		case <-ctx.Done():
			return nil
		}
		bounded, cancel := context.WithTimeout(ctx, issuance.HeartbeatTimeout)
		err := work(bounded)
		cancel()
		switch {
		case errors.Is(err, ErrReplaced):
			return err
		case err != nil && !failing && ctx.Err() == nil:
			m.log.Warn("lost the store", "error", err)
		case err == nil && failing:
			m.log.Info("the store is back")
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
	var beatErr error
	if !m.lease.isHeld() || m.lease.sinceBeat() >= issuance.BeatEvery {
		beatErr = m.beat(ctx)
	}
	began := time.Now()
	// Without a beat the cache does not count as fresh, even if the poll worked: an
	// announcement may not have waited for this instance.
	if err := errors.Join(m.poll(ctx), beatErr); err != nil {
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
	_, err := m.evictSilentPeers(ctx)
	return err
}

func (m *Member) self() store.Instance {
	seen, settled := m.inFlight.progress()
	return store.Instance{ID: m.id, Seen: seen, Settled: settled}
}

func (m *Member) beat(ctx context.Context) error {
	self := m.self()
	listed, err := m.store.Beat(ctx, self)
	if err == nil && !listed { // it is new, or has been evicted
		m.lease.setHeld(false)
		err = m.store.Join(ctx, self, m.topic)
	}
	if err != nil {
		return err
	}
	m.lease.noteBeat()
	m.reported = self
	return nil
}

func (m *Member) poll(ctx context.Context) error {
	deployment, latest, err := m.store.Revision(ctx)
	switch {
	case err != nil:
		return err
	case deployment != m.store.Deployment:
		return ErrReplaced
	case latest < m.revision:
		m.log.Error("the store has lost commits; reading every coupon again", "revision", latest, "had", m.revision)
		m.revision = 0
	}
	for more := m.revision < latest; more; {
		changed, err := m.store.ChangedSince(ctx, m.revision, pollPage)
		if err != nil {
			return err
		}
		m.put(changed)
		if len(changed) > 0 {
			m.revision = changed[len(changed)-1].Revision
		}
		more = len(changed) == pollPage
	}
	m.revision = max(m.revision, latest)
	m.inFlight.see(m.revision)
	return nil
}

// evictSilentPeers evicts the instances whose lease is over, and returns the others.
// Silence counts only if this instance has had the store for a whole lease, for
// otherwise an outage of the store may be all that kept the other from beating.
func (m *Member) evictSilentPeers(ctx context.Context) (live []store.Instance, _ error) {
	ctx, cancel := context.WithTimeout(ctx, issuance.HeartbeatTimeout)
	defer cancel()
	instances, err := m.store.Instances(ctx)
	if err != nil {
		return nil, err
	}
	for _, peer := range instances {
		if peer.ID == m.id {
			continue
		}
		if peer.Silent > issuance.InstanceLease && m.StoreUpFor() > issuance.InstanceLease {
			evicted, err := m.store.Evict(ctx, peer)
			if err != nil {
				return nil, err
			}
			if evicted {
				m.log.Warn("gave up on a silent instance", "instance", peer.ID, "silent", peer.Silent.String())
				continue
			}
		}
		live = append(live, peer)
	}
	return live, nil
}

// StoreUpFor returns how long this instance has had the store without a break, or
// 0 if it does not have it now.
func (m *Member) StoreUpFor() time.Duration { return m.lease.beatingFor() }

// Leave deletes the heartbeat, so that nobody waits for this instance.
func (m *Member) Leave(ctx context.Context) {
	m.lease.setHeld(false)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), issuance.HeartbeatTimeout)
	defer cancel()
	if err := m.store.Leave(ctx, m.id); err != nil {
		m.log.Warn("the heartbeat is left to lapse", "error", err)
	}
}
