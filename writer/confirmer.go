package writer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"coupond/issuance"
)

const (
	// confirmEvery gathers confirmations, since each round costs Redis an fsync.
	confirmEvery   = 20 * time.Millisecond
	confirmTimeout = 3 * time.Second
	// maxUnconfirmed is the most issuances that wait to be confirmed. Further ones
	// are left to the sweeper.
	maxUnconfirmed = 200_000
)

// Confirmer deletes stored entries from the ledger.
type Confirmer interface {
	Confirm(ctx context.Context, entries []*issuance.Entry) error
}

// confirmer confirms in the background, so that Redis never holds the writer up.
type confirmer struct {
	ledger Confirmer
	log    *slog.Logger
	outage rate.Sometimes
	wake   chan struct{}

	mu        sync.Mutex
	waiting   []*issuance.Entry
	issuances int
}

func newConfirmer(ledger Confirmer, log *slog.Logger) *confirmer {
	return &confirmer{ledger: ledger, log: log, outage: rate.Sometimes{Interval: logEvery}, wake: make(chan struct{}, 1)}
}

func (c *confirmer) add(e *issuance.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.issuances >= maxUnconfirmed {
		return
	}
	c.waiting, c.issuances = append(c.waiting, e), c.issuances+len(e.Users)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *confirmer) run(ctx context.Context) {
	defer c.flush(ctx)
	for {
		select {
		case <-c.wake:
			c.flush(ctx)
			time.Sleep(confirmEvery)
		case <-ctx.Done():
			return
		}
	}
}

func (c *confirmer) flush(ctx context.Context) {
	c.mu.Lock()
	entries := c.waiting
	c.waiting, c.issuances = nil, 0
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), confirmTimeout)
	defer cancel()
	if err := c.ledger.Confirm(ctx, entries); err != nil {
		c.outage.Do(func() { c.log.Warn("stored entries stay in the ledger until the sweeper comes", "error", err) })
	}
}
