package baseline

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"log/slog"
	"strconv"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed claim.lua
	claimSource string
	claimScript = redis.NewScript(claimSource)
	//go:embed unlock.lua
	unlockSource string
	unlockScript = redis.NewScript(unlockSource)
)

func key(coupon int64, role string) string {
	return "coupon:" + strconv.FormatInt(coupon, 10) + ":" + role
}

// locked makes one attempt under the coupon's leased lock.
func (s *server) locked(attempt claim) claim {
	return func(ctx context.Context, win *issuance) error {
		lock, token := key(win.CouponID, "lock"), rand.Text()
		held, err := s.redis.SetNX(ctx, lock, token, s.Lease).Result()
		if err != nil {
			return err
		}
		if !held {
			return errContended
		}
		defer unlockScript.Run(ctx, s.redis, []string{lock}, token) // if it fails, the lease frees the lock
		return attempt(ctx, win)
	}
}

// gate decides a claim with one script call.
func (s *server) gate(ctx context.Context, win *issuance) (err error) {
	keys := []string{key(win.CouponID, "total"), key(win.CouponID, "holders")}
	win.Serial, err = claimScript.Run(ctx, s.redis, keys, win.UserID).Int64()
	switch {
	case err != nil:
		return err
	case win.Serial < 0:
		return errDuplicate
	case win.Serial == 0:
		return errSoldOut
	}
	return nil
}

func (s *server) gateSync(ctx context.Context, win *issuance) error {
	if err := s.gate(ctx, win); err != nil {
		return err
	}
	if err := store(ctx, s.db, win); err != nil {
		return errors.Join(err, s.redis.SRem(ctx, key(win.CouponID, "holders"), win.UserID).Err())
	}
	return nil
}

// queued answers as soon as the gate has decided, and leaves the row to writers
// that last as long as the process.
func (s *server) queued(life context.Context, capacity int) claim {
	queue := make(chan *issuance, capacity)
	for range s.Pool {
		go func() {
			for win := range queue {
				if err := store(life, s.writerDB, win); err != nil {
					slog.Error("a win was not stored", "error", err)
				}
			}
		}()
	}
	return func(ctx context.Context, win *issuance) error {
		if err := s.gate(ctx, win); err != nil {
			return err
		}
		select {
		case queue <- win:
			return nil
		default:
			return errQueueFull
		}
	}
}

// withPolicy first reads the coupon's window from SQL.
func (s *server) withPolicy(next claim) claim {
	return func(ctx context.Context, win *issuance) error {
		if _, err := scanOpen(s.db.QueryRowContext(ctx, selectCoupon, win.CouponID), win); err != nil {
			return err
		}
		return next(ctx, win)
	}
}
