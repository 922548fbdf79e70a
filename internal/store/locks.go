package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/semaphore"

	"coupond/issuance"
)

// Something outside coupond, such as a report, may lock a coupon's rows for minutes.
// Transactions that waited for it side by side would take every connection. So each
// gives up after a moment, and those of a coupon that is known to be locked take turns.

const (
	// lockWait is how long one try waits for a lock. MySQL allows no less.
	lockWait = time.Second
	// lockPatience is how long a transaction goes on trying. It outlasts the locks of
	// a frozen instance, which MySQL frees after a lease.
	lockPatience = 2 * issuance.InstanceLease
	// lockedFor is how long a coupon counts as locked after a try has given up.
	lockedFor = 3 * lockWait
	// maxLockWaiters is the most connections that locked coupons may have between them.
	maxLockWaiters = PoolSize / 2
	// noCoupon stands for the coupon of a transaction that is about none.
	noCoupon = 0
)

// transact runs work in a transaction. A failed commit is [issuance.OutcomeUnknown].
func (s *Store) transact(ctx context.Context, db *sqlx.DB, work func(*sqlx.Tx) error) error {
	return s.transactOn(ctx, db, noCoupon, work)
}

// transactOn is transact for work on one coupon's rows.
func (s *Store) transactOn(ctx context.Context, db *sqlx.DB, couponID int64, work func(*sqlx.Tx) error) error {
	for began := time.Now(); ; {
		err := s.tryOn(ctx, db, couponID, work)
		if !errors.Is(err, issuance.ErrLocked) || ctx.Err() != nil || time.Since(began) > lockPatience {
			return err
		}
	}
}

// tryOn is one try of transactOn, which may end in [issuance.ErrLocked].
func (s *Store) tryOn(ctx context.Context, db *sqlx.DB, couponID int64, work func(*sqlx.Tx) error) error {
	key := lockKey{db, couponID}
	turn := s.locked.turnOf(key)
	if turn != nil {
		for _, limit := range []*semaphore.Weighted{turn, s.locked.waiters} {
			if err := limit.Acquire(ctx, 1); err != nil {
				return fmt.Errorf("%w (%w)", issuance.ErrLocked, err)
			}
			defer limit.Release(1)
		}
	}
	return s.tryTransaction(ctx, db, func(tx *sqlx.Tx) error {
		if turn == nil && s.isLocked(db, couponID) {
			return issuance.ErrLocked // found out while this one waited for a connection
		}
		err := work(tx)
		if s.isLockTimeout(err) {
			s.locked.add(key)
		}
		return err
	})
}

// isLocked reports whether a pool's transactions on a coupon have lately given up on a lock.
func (s *Store) isLocked(pool *sqlx.DB, couponID int64) bool {
	return s.locked.turnOf(lockKey{pool, couponID}) != nil
}

// lockKey names the pool too, so that a coupon's redeems do not queue behind its batches.
type lockKey struct {
	pool     *sqlx.DB
	couponID int64
}

// lockedCoupons has the coupons whose transactions have lately given up on a lock.
type lockedCoupons struct {
	mu    sync.Mutex
	byKey map[lockKey]lockedCoupon
	// waiters is made with the first of them.
	waiters *semaphore.Weighted
}

type lockedCoupon struct {
	until time.Time
	turn  *semaphore.Weighted
}

// turnOf returns nil for a coupon that does not count as locked.
func (l *lockedCoupons) turnOf(key lockKey) *semaphore.Weighted {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c, ok := l.byKey[key]; ok && time.Now().Before(c.until) {
		return c.turn
	}
	return nil
}

func (l *lockedCoupons) add(key lockKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byKey == nil {
		l.byKey, l.waiters = map[lockKey]lockedCoupon{}, semaphore.NewWeighted(maxLockWaiters)
	}
	c, ok := l.byKey[key]
	if !ok {
		c.turn = semaphore.NewWeighted(1)
	}
	now := time.Now()
	c.until = now.Add(lockedFor)
	l.byKey[key] = c
	maps.DeleteFunc(l.byKey, func(_ lockKey, c lockedCoupon) bool { return now.After(c.until) })
}
