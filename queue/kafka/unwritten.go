package kafka

import (
	"container/list"
	"sync"
)

// unwritten has the messages of one partition that have been read and not yet written.
// They are written in any order, but marking an offset tells Kafka that everything
// before it is written. So the mark stays at the oldest of them.
type unwritten struct {
	mark func(offset int64)

	mu      sync.Mutex
	offsets list.List
	// next follows the last offset that was read.
	next int64
}

// add is given each offset in order, and returns what to call once it is written.
func (u *unwritten) add(offset int64) (written func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.next = offset + 1
	element := u.offsets.PushBack(offset)
	return func() { u.remove(element) }
}

func (u *unwritten) remove(element *list.Element) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.offsets.Remove(element)
	if oldest := u.offsets.Front(); oldest != nil {
		u.mark(oldest.Value.(int64))
	} else {
		u.mark(u.next)
	}
}
