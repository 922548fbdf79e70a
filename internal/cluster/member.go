package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"coupond/internal/store"
)

const (
	// Lease is how long an instance may be silent before the others go on without it.
	Lease = 5 * time.Second

	pollEvery = 100 * time.Millisecond
	beatEvery = 500 * time.Millisecond
	// ackGap is the least time between beats that only report progress.
	ackGap      = 20 * time.Millisecond
	evictEvery  = 2 * time.Second
	stepTimeout = 2 * time.Second
	// frozenAfter is the gap between steps that shows that the process was not
	// running, and may have been given up on.
	frozenAfter = 3 * time.Second
	// outageAfter is the gap between beats that counts as an outage of the store.
	outageAfter = Lease / 2
	pollPage    = 500
)

// ErrReplaced means that the database now belongs to another deployment.
var ErrReplaced = errors.New("the database has been replaced by another deployment's; restart coupond")

// pulse is what an instance knows of its own heartbeat.
type pulse struct {
	mu sync.Mutex
	// member is true once a beat was followed by a poll: any recovery since has
	// either waited for this instance, or is known to it. An outage of the store
	// does not end it, so that claims go on; being frozen or evicted does.
	member       bool
	stepped      time.Time
	beaten       time.Time
	contactSince time.Time
	reported     store.Instance
}

func (p *pulse) isMember() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.member && time.Since(p.stepped) < frozenAfter
}

func (p *pulse) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// Contact returns how long this instance has had the store without a break, or 0
// if it does not have it now.
func (c *Member) Contact() time.Duration {
	p := &c.pulse
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.beaten) > outageAfter {
		return 0
	}
	return time.Since(p.contactSince)
}

// Run polls and beats until ctx ends, and then drops the heartbeat.
func (c *Member) Run(ctx context.Context) error {
	defer c.Leave(ctx)
	var failing bool
	evictions := time.NewTicker(evictEvery)
	defer evictions.Stop()
	for {
		var evict bool
		select {
		case <-time.After(pollEvery):
		case <-c.nudge:
		case <-evictions.C:
			evict = true
		case <-ctx.Done():
			return nil
		}
		bounded, cancel := context.WithTimeout(ctx, stepTimeout)
		err := c.step(bounded)
		if err == nil && evict {
			_, err = c.peers(bounded)
		}
		cancel()
		switch {
		case errors.Is(err, ErrReplaced):
			return err
		case err != nil && !failing && ctx.Err() == nil:
			c.log.Warn("lost the store", "error", err)
		case err == nil && failing:
			c.log.Info("the store is back")
		}
		failing = err != nil
	}
}

func (c *Member) wake() {
	select {
	case c.nudge <- struct{}{}:
	default:
	}
}

// step is the only writer of the pulse, so it reads it without the lock.
func (c *Member) step(ctx context.Context) error {
	p := &c.pulse
	p.update(func() {
		p.member = p.member && time.Since(p.stepped) < frozenAfter
		p.stepped = time.Now()
	})
	var unbeaten error
	if !p.member || time.Since(p.beaten) >= beatEvery {
		unbeaten = c.beat(ctx)
	}
	began := time.Now()
	if err := errors.Join(c.poll(ctx), unbeaten); err != nil {
		return err
	}
	// Without a beat the view is not fresh: an announcement may have passed it by.
	c.view.Lock()
	c.polled = began
	c.view.Unlock()
	p.update(func() { p.member = true })
	if c.self() != p.reported && time.Since(p.beaten) >= ackGap {
		return c.beat(ctx)
	}
	return nil
}

func (c *Member) self() store.Instance {
	seen, settled := c.permits.progress()
	return store.Instance{ID: c.id, Seen: seen, Settled: settled}
}

func (c *Member) beat(ctx context.Context) error {
	p, self := &c.pulse, c.self()
	listed, err := c.store.Beat(ctx, self)
	if err == nil && !listed {
		p.update(func() { p.member = false })
		err = c.store.Join(ctx, self, c.topic)
	}
	if err != nil {
		return err
	}
	p.update(func() {
		if time.Since(p.beaten) > outageAfter {
			p.contactSince = time.Now()
		}
		p.beaten, p.reported = time.Now(), self
	})
	return nil
}

func (c *Member) poll(ctx context.Context) error {
	deployment, revision, err := c.store.Revision(ctx)
	switch {
	case err != nil:
		return err
	case deployment != c.store.Deployment:
		return ErrReplaced
	case revision < c.cursor:
		c.log.Error("the store has lost commits; reading every coupon again", "revision", revision, "had", c.cursor)
		c.cursor = 0
	}
	for more := revision > c.cursor; more; {
		changed, err := c.store.ChangedSince(ctx, c.cursor, pollPage)
		if err != nil {
			return err
		}
		c.apply(changed)
		if more = len(changed) == pollPage; len(changed) > 0 {
			c.cursor = changed[len(changed)-1].Revision
		}
	}
	c.cursor = max(c.cursor, revision)
	c.permits.see(c.cursor)
	return nil
}

// Leave drops the heartbeat, so that nobody waits for this instance.
func (c *Member) Leave(ctx context.Context) {
	c.pulse.update(func() { c.pulse.member = false })
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	if err := c.store.Leave(ctx, c.id); err != nil {
		c.log.Warn("the heartbeat is left to lapse", "error", err)
	}
}
