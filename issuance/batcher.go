package issuance

import (
	"runtime"
	"sync"
)

// Batcher groups items without a timer. A lone item is handled at once, and the
// items that arrive meanwhile are handled together next, in order of arrival.
// Each key has a lane of its own, so keys do not wait for each other.
//
// A lane's goroutine lives only while the lane has items.
type Batcher[K comparable, T any] struct {
	// Limit is the most that the sizes in one batch add up to.
	Limit int
	// Size returns an item's size, which must not exceed Limit.
	Size func(T) int
	// Handle is given each batch of a lane in turn, and may keep the slice.
	Handle func(K, []T)

	mu    sync.Mutex
	lanes map[K]*lane[T]
}

type lane[T any] struct{ waiting []T }

// Add puts an item in its key's lane, and does not block.
func (b *Batcher[K, T]) Add(key K, item T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.lanes[key]
	if l == nil {
		if b.lanes == nil {
			b.lanes = map[K]*lane[T]{}
		}
		l = &lane[T]{}
		b.lanes[key] = l
		go b.drain(key, l)
	}
	l.waiting = append(l.waiting, item)
}

func (b *Batcher[K, T]) drain(key K, l *lane[T]) {
	for {
		// Goroutines that are ready to run go first, since they may be about to
		// add. That costs nothing when idle, and makes far larger batches under load.
		runtime.Gosched()
		batch := b.take(key, l)
		if batch == nil {
			return
		}
		b.Handle(key, batch)
	}
}

// take returns the lane's next batch, or closes the lane and returns nil.
func (b *Batcher[K, T]) take(key K, l *lane[T]) []T {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(l.waiting) == 0 {
		delete(b.lanes, key)
		return nil
	}
	n, size := 0, 0
	for _, item := range l.waiting {
		size += b.Size(item)
		if size > b.Limit {
			break
		}
		n++
	}
	batch := l.waiting[:n:n]
	l.waiting = l.waiting[n:]
	return batch
}
