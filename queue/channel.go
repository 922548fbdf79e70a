// Package queue holds the in-process backends of [issuance.Queue]: "channel" is
// a [Channel] with one writer goroutine, and "pool" is one with several.
package queue

import (
	"context"
	"sync"
	"time"

	"coupond/issuance"
)

type parcel struct {
	entry *issuance.Entry
	done  func(stored bool)
}

// Channel carries entries to a writer through a bounded channel.
type Channel struct {
	parcels chan parcel
	writer  issuance.Writer
	writers int
	linger  time.Duration
	// gathering lets one goroutine fill its batch at a time, so that a pool does
	// not cut one good batch into several small ones.
	gathering sync.Mutex
}

// NewChannel returns a queue for capacity issuances, with the given number of
// writer goroutines. A batch that is not full waits up to linger for more, unless
// it is awaited: a few large transactions cost the store far less than many small ones.
func NewChannel(capacity, writers int, linger time.Duration, w issuance.Writer) *Channel {
	return &Channel{parcels: make(chan parcel, capacity), writer: w, writers: writers, linger: linger}
}

// Put implements [issuance.Queue]. An entry has at least one issuance, so the
// channel has room.
func (c *Channel) Put(entry *issuance.Entry, done func(stored bool)) {
	c.parcels <- parcel{entry, done}
}

// Run implements [issuance.Queue].
func (c *Channel) Run(ctx context.Context) error {
	var wg sync.WaitGroup
	for range c.writers {
		wg.Go(func() { c.write(ctx) })
	}
	wg.Wait()
	return nil
}

func (c *Channel) write(ctx context.Context) {
	for {
		batch := c.gather(ctx)
		if batch == nil {
			return
		}
		entries := make([]*issuance.Entry, len(batch))
		for i, p := range batch {
			entries[i] = p.entry
		}
		results, err := c.writer.Write(ctx, entries)
		if err != nil {
			return
		}
		for i, p := range batch {
			p.done(results[i] == issuance.Stored)
		}
	}
}

// gather waits for one parcel and adds those behind it. It returns nil when ctx
// ends.
func (c *Channel) gather(ctx context.Context) (batch []parcel) {
	c.gathering.Lock()
	defer c.gathering.Unlock()
	// Lingering must not be what fills a small queue.
	enough := cap(c.parcels) / 8
	var lingered <-chan time.Time
	for rows := 0; rows == 0 || rows < issuance.WriteRows && (rows < enough || len(c.parcels) > 0); {
		select {
		case p := <-c.parcels:
			if batch, rows = append(batch, p), rows+len(p.entry.Users); lingered == nil {
				lingered = time.After(c.linger)
			}
			if p.entry.Awaited {
				enough = 0
			}
		case <-lingered:
			enough = 0
		case <-ctx.Done():
			return nil
		}
	}
	return batch
}
