package store

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"coupond/issuance"
)

func TestReadersThatNumberHistoryAtOnceEachSeeEveryEventOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, s *Store) {
		const writers, each, atOnce = 4, 600, 20
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // a reader that missed an event would wait for ever
		defer cancel()
		var all errgroup.Group
		for range writers {
			all.Go(func() (err error) {
				for i := 0; i < each && err == nil; i += atOnce {
					err = s.transact(t.Context(), s.changes, func(tx *sqlx.Tx) (err error) {
						for j := i; j < i+atOnce && err == nil; j++ {
							insert, failure := recording(issuance.Event{CouponID: 1, Action: issuance.ActionRedeem, OrderID: issuance.Text(strconv.Itoa(j))})
							err = errors.Join(failure, s.execAll(t.Context(), tx, insert...))
						}
						return err
					})
				}
				return err
			})
		}
		for range 3 {
			all.Go(func() error {
				seen, total := map[issuance.Text]int{}, 0
				for at := (issuance.Cursor{Limit: 500}); total < writers*each; {
					page, err := s.History(ctx, 1, "", at)
					if err != nil {
						return err
					}
					for _, e := range page.Items {
						seen[e.OrderID]++
						total++
						at.After = e.ID
					}
				}
				for order, times := range seen {
					assert.Equal(t, writers, times, order)
				}
				return nil
			})
		}
		require.NoError(t, all.Wait())
	})
}
