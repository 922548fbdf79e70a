package issuance

import "sync/atomic"

// slots is a bounded count, such as the room in the queue.
type slots struct {
	limit int64
	used  atomic.Int64
}

// reserve takes as many of the wanted slots as are free, and returns how many.
func (s *slots) reserve(wanted int) int {
	for {
		used := s.used.Load()
		got := min(int64(wanted), s.limit-used)
		if s.used.CompareAndSwap(used, used+got) {
			return int(got)
		}
	}
}

func (s *slots) release(n int) { s.used.Add(-int64(n)) }
