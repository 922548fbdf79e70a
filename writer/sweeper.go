package writer

import (
	"context"
	"errors"
	"iter"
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
	// pageTimeout bounds the write of one page of a ledger.
	pageTimeout = 10 * time.Second
)

// ErrStuck is what [SweeperConfig.Settle] returns when a queue has long made no
// progress although the store is well.
var ErrStuck = errors.New("a queue is stuck")

// Ledgers reads the gate's ledgers.
type Ledgers interface {
	Backlogged(ctx context.Context) ([]int64, error)
	Inspect(ctx context.Context, c *issuance.Coupon) (gate.Info, error)
	Ledger(ctx context.Context, c *issuance.Coupon) iter.Seq2[[]*issuance.Entry, error]
}

// SweeperConfig is what a [Sweeper] is made of.
type SweeperConfig struct {
	Ledgers Ledgers
	Writer  issuance.Writer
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
	return &Sweeper{cfg: cfg, outage: rate.Sometimes{Interval: logEvery}}
}

// Backlog is a coupon whose ledger is not empty.
type Backlog struct {
	Coupon *issuance.Coupon
	gate.Info
}

// Age returns how long the oldest entry has waited.
func (b Backlog) Age() time.Duration { return b.Now.Sub(b.OldestAt) }

// Survey returns the backlogs that it can reach, and an error if there may be more.
func (s *Sweeper) Survey(ctx context.Context) (backlogs []Backlog, failure error) {
	ids, failure := s.cfg.Ledgers.Backlogged(ctx)
	for _, id := range ids {
		c := s.cfg.Coupon(id)
		if c == nil {
			continue
		}
		if snapshot, err := s.cfg.Ledgers.Inspect(ctx, c); err != nil {
			failure = err
		} else if snapshot.OldestSerial > 0 {
			backlogs = append(backlogs, Backlog{c, snapshot})
		}
	}
	return backlogs, failure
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
	backlogs, failure := s.Survey(ctx)
	backlogs = slices.DeleteFunc(backlogs, func(b Backlog) bool { return b.Age() < suspectAfter })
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
		swept, err := s.Flush(ctx, b.Coupon, b.Serial)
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
func (s *Sweeper) moving(ctx context.Context, b Backlog) bool {
	now, err := s.cfg.Ledgers.Inspect(ctx, b.Coupon)
	return err != nil || now.OldestSerial != b.OldestSerial
}

// Flush writes a coupon's ledger up to a serial now, and returns how many
// issuances that was. It returns [gate.ErrClosed] if a recovery has taken over.
func (s *Sweeper) Flush(ctx context.Context, c *issuance.Coupon, through int64) (issuances int, _ error) {
	for page, err := range s.cfg.Ledgers.Ledger(ctx, c) {
		if err != nil {
			return issuances, err
		}
		page = slices.DeleteFunc(page, func(e *issuance.Entry) bool { return e.FirstSerial > through })
		if len(page) == 0 {
			break
		}
		if _, err := WritePage(ctx, s.cfg.Writer, page); err != nil {
			return issuances, err
		}
		for _, e := range page {
			issuances += len(e.Users)
		}
	}
	return issuances, nil
}

// WritePage writes fenced entries that were read back from the gate, and reports
// whether any was parked. Unlike a queue it gives up on an outage, since the gate
// still has them. It returns [gate.ErrClosed] if they were fenced off.
func WritePage(ctx context.Context, w issuance.Writer, page []*issuance.Entry) (parked bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	results, err := w.Write(ctx, page)
	if slices.Contains(results, issuance.Fenced) {
		err = gate.ErrClosed
	}
	return slices.Contains(results, issuance.Parked), err
}
