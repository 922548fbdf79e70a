// Package deadletter lets an operator see and deal with what has been parked.
package deadletter

import (
	"context"
	"fmt"

	"coupond/internal/store"
	"coupond/issuance"
)

// pageSize is small, since a parked message may be a megabyte.
const pageSize = 50

// Each visits the dead letters with the given IDs, or all of them for none.
func Each(ctx context.Context, s *store.Store, ids []int64, visit func(store.DeadLetter) error) error {
	if len(ids) == 0 {
		return eachOfAll(ctx, s, visit)
	}
	for _, id := range ids {
		page, err := s.DeadLetters(ctx, issuance.Cursor{After: id - 1, Limit: 1})
		if err != nil {
			return err
		}
		if len(page.Items) == 0 || page.Items[0].ID != id {
			return fmt.Errorf("there is no dead letter %d", id)
		}
		if err := visit(page.Items[0]); err != nil {
			return err
		}
	}
	return nil
}

func eachOfAll(ctx context.Context, s *store.Store, visit func(store.DeadLetter) error) error {
	list := func(at issuance.Cursor) (issuance.Page[store.DeadLetter], error) { return s.DeadLetters(ctx, at) }
	for letters, err := range issuance.AllPages(pageSize, list) {
		if err != nil {
			return err
		}
		for _, letter := range letters {
			if err := visit(letter); err != nil {
				return err
			}
		}
	}
	return nil
}
