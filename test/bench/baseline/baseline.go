// Package baseline holds the usual ways to issue first-come coupons, each written
// as its author would, for the benchmark to measure beside coupond. Several are
// wrong under load or in a crash, which is what the benchmark shows. They share one
// wallet, redeem and release, which take a query or a transaction for each request.
package baseline

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/redis/go-redis/v9"
)

// The baselines.
const (
	NoOp             = "no-op"
	Naive            = "naive"
	Pessimistic      = "pessimistic"
	Optimistic       = "optimistic"
	OptimisticRetry  = "optimistic-retry"
	Conditional      = "conditional"
	RedisLock        = "redis-lock"
	RedisLockVersion = "redis-lock-version"
	GateSync         = "gate-sync"
	Textbook         = "textbook"
	PerRequest       = "per-request"
)

const (
	textbookQueue = 10_000
	// endlessQueue outlasts any run. Its pages are not touched until they are used.
	endlessQueue = 5_000_000
	// retryBudget is the time within which coupond, too, promises an answer.
	retryBudget = 3 * time.Second
	validity    = 7 * 24 * time.Hour
)

// Config chooses a baseline and its servers.
type Config struct {
	Name   string
	Listen string
	MySQL  string // a driver DSN
	Redis  string // host:port
	// Pool is the number of SQL connections for requests. A baseline with a queue
	// has as many writers again.
	Pool int
	// Lease is how long the Redis lock lasts. Stall is a pause taken while holding
	// it, which stands in for a slow commit or a frozen process.
	Lease, Stall time.Duration
}

type issuance struct {
	CouponID  int64     `json:"coupon_id"`
	UserID    string    `json:"user_id"`
	Serial    int64     `json:"serial"`
	IssuedAt  time.Time `json:"issued_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

// now is as precise as the tables.
func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// claim decides one request. For a winner it fills in the serial.
type claim func(context.Context, *issuance) error

type refusal struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

func (r *refusal) Error() string { return r.Detail }

func refuse(status int, code, detail string) *refusal {
	return &refusal{Title: http.StatusText(status), Status: status, Code: code, Detail: detail}
}

var (
	errInvalid   = refuse(http.StatusBadRequest, "INVALID_REQUEST", "the request lacks its coupon, user or order")
	errDuplicate = refuse(http.StatusConflict, "ALREADY_ISSUED", "this user already holds the coupon")
	errEnded     = refuse(http.StatusConflict, "ENDED", "the coupon is not open")
	errSoldOut   = refuse(http.StatusConflict, "SOLD_OUT", "the coupon is sold out")
	errContended = refuse(http.StatusServiceUnavailable, "CONTENDED", "another claim got in first")
	errQueueFull = refuse(http.StatusServiceUnavailable, "QUEUE_FULL", "the queue is full")
)

// server is what the baselines share.
type server struct {
	Config
	db, writerDB *sql.DB
	redis        *redis.Client
}

func (s *server) claim(ctx context.Context) (claim, error) {
	switch s.Name {
	case Naive:
		return s.checked(addOne), nil
	case Pessimistic:
		return s.pessimistic, nil
	case Optimistic:
		return s.checked(setIfUnchanged), nil
	case OptimisticRetry:
		return retried(s.checked(setIfUnchanged)), nil
	case Conditional:
		return s.conditional, nil
	case RedisLock:
		return retried(s.locked(s.checked(set))), nil
	case RedisLockVersion:
		return retried(s.locked(s.checked(setIfUnchanged))), nil
	case GateSync:
		return s.gateSync, nil
	case Textbook:
		return s.withPolicy(s.queued(ctx, textbookQueue)), nil
	case PerRequest:
		return s.queued(ctx, endlessQueue), nil
	}
	return nil, errors.New("no baseline is named " + s.Name)
}

// retried repeats a contended claim with jittered back-off.
func retried(attempt claim) claim {
	return func(ctx context.Context, win *issuance) error {
		pauses := &backoff.ExponentialBackOff{
			InitialInterval: 5 * time.Millisecond, MaxInterval: 100 * time.Millisecond,
			Multiplier: 2, RandomizationFactor: 1,
		}
		_, err := backoff.Retry(ctx, func() (struct{}, error) {
			err := attempt(ctx, win)
			if err != nil && !errors.Is(err, errContended) {
				err = backoff.Permanent(err)
			}
			return struct{}{}, err
		}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(retryBudget))
		return err
	}
}
