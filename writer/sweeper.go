package writer

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/issuance"
)

const (
	sweepEvery = time.Second
	// suspectAfter is the age at which a ledger entry may have been left behind.
	suspectAfter = 2 * time.Second
	// confirmGrace lets the confirmations of what has just been stored arrive.
	confirmGrace = 500 * time.Millisecond
)

// ErrStuck is what [SweeperConfig.Settle] returns when a queue has long made no
// progress although the store is well.
var ErrStuck = errors.New("a queue is stuck")

// SweeperConfig is what a [Sweeper] is made of.
type SweeperConfig struct {
	Gate   *gate.Gate
	Writer *Writer
	// Coupon returns nil for an ID that this instance does not know yet.
	Coupon func(id int64) *issuance.Coupon
	// Settle waits until every queue has written all that it held at the call.
	Settle   func(ctx context.Context) error
	Observer Observer
	Log      *slog.Logger
}

// Sweeper writes the ledger entries that no queue is carrying. It knows them by
// letting the queues finish first, so it adds no work to a mere backlog, and in a
// healthy run it writes nothing.
type Sweeper struct {
	cfg    SweeperConfig
	outage rate.Sometimes
}

// NewSweeper returns a sweeper, whose Run the caller starts.
func NewSweeper(cfg SweeperConfig) *Sweeper {
	return &Sweeper{cfg: cfg, outage: rate.Sometimes{Interval: 5 * time.Second}}
}

// Run sweeps until ctx ends.
func (s *Sweeper) Run(ctx context.Context) error {
	for pace.Sleep(ctx, sweepEvery) == nil {
		if err := s.sweep(ctx); err != nil && ctx.Err() == nil {
			s.outage.Do(func() { s.cfg.Log.Warn("the sweep did not finish", "error", err) })
		}
	}
	return nil
}

func (s *Sweeper) sweep(ctx context.Context) error {
	backlogs, failure := s.cfg.Gate.Backlogs(ctx, s.cfg.Coupon)
	backlogs = slices.DeleteFunc(backlogs, func(b gate.Backlog) bool { return b.Age() < suspectAfter })
	if len(backlogs) == 0 {
		return failure
	}
	err := s.cfg.Settle(ctx)
	stuck := errors.Is(err, ErrStuck)
	if err != nil && !stuck {
		return err
	}
	time.Sleep(confirmGrace)
	for _, b := range backlogs {
		if stuck && s.moving(ctx, b) {
			continue
		}
		swept, err := s.cfg.Writer.WriteLedger(ctx, b.Coupon, b.Serial)
		if swept > 0 {
			s.cfg.Observer.ObserveSweep(swept)
			s.cfg.Log.Warn("swept issuances that were left in the ledger", "coupon", b.Coupon.ID, "issuances", swept)
		}
		if err != nil && issuance.CodeOf(err) != issuance.Recovering {
			failure = err
		}
	}
	return failure
}

// moving reports whether a ledger's oldest entry has gone since the survey.
func (s *Sweeper) moving(ctx context.Context, b gate.Backlog) bool {
	now, err := s.cfg.Gate.Inspect(ctx, b.Coupon)
	return err != nil || now.OldestSerial != b.OldestSerial
}
