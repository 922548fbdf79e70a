package writer

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/semaphore"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/issuance"
)

const (
	// confirmLinger gathers confirmations, since each call costs Redis an fsync.
	confirmLinger = 50 * time.Millisecond
	// maxUnconfirmed is the most issuances that wait to be confirmed. Further ones
	// are left to the sweeper.
	maxUnconfirmed = 200_000
)

// confirmer deletes stored entries from the ledger. It works in the background, so
// that Redis never holds the writer up.
type confirmer struct {
	gate    *gate.Gate
	log     *slog.Logger
	waiting chan *issuance.Entry
	room    *semaphore.Weighted
}

func newConfirmer(g *gate.Gate, log *slog.Logger) *confirmer {
	return &confirmer{
		gate: g, log: log,
		waiting: make(chan *issuance.Entry, maxUnconfirmed), room: semaphore.NewWeighted(maxUnconfirmed),
	}
}

// add does not block: an entry has at least one issuance, so the channel has room.
func (c *confirmer) add(e *issuance.Entry) {
	if c.room.TryAcquire(int64(e.Size())) {
		c.waiting <- e
	}
}

func (c *confirmer) run(ctx context.Context) {
	batches := pace.Gatherer[*issuance.Entry]{
		From: c.waiting, Size: (*issuance.Entry).Size, Limit: maxUnconfirmed, Linger: confirmLinger,
	}
	for stopping := false; !stopping; {
		entries, err := batches.Next(ctx)
		stopping = err != nil
		for stopping && len(c.waiting) > 0 {
			entries = append(entries, <-c.waiting)
		}
		for _, e := range entries {
			c.room.Release(int64(e.Size()))
		}
		c.confirm(context.WithoutCancel(ctx), entries)
	}
}

// confirm deletes entries from the ledger now. A failure loses nothing.
func (c *confirmer) confirm(ctx context.Context, entries []*issuance.Entry) {
	ctx, cancel := context.WithTimeout(ctx, issuance.RedisTimeout)
	defer cancel()
	if err := c.gate.Confirm(ctx, entries); err != nil {
		c.log.Warn("stored entries stay in the ledger until the sweeper comes", "error", err)
	}
}
