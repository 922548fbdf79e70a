package issuance

import "iter"

// Cursor asks for up to Limit items after a position, which is 0 at the start.
type Cursor struct {
	After int64
	Limit int
}

// Page is one page of a list. Next is the following page's position, or 0.
type Page[T any] struct {
	Items []T
	Next  int64
}

// AllPages reads a list from start to end, and yields the items of each page.
func AllPages[T any](pageSize int, list func(Cursor) (Page[T], error)) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		at := Cursor{Limit: pageSize}
		for {
			page, err := list(at)
			wantsMore := yield(page.Items, err)
			if !wantsMore || err != nil || page.Next == 0 {
				return
			}
			at.After = page.Next
		}
	}
}
