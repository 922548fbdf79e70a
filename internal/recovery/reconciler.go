// Package recovery keeps each coupon's gate in step with the store, without an
// operator. It recovers a gate whose Redis has lost data, runs locked changes,
// finishes an edit whose editor died, and frees an archived coupon. Any instance
// may do any of it at any time.
//
// Where it cannot rule out that wins are lost, it puts the deployment on hold.
package recovery

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/gate/redisconn"
	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
	"coupond/writer"
)

// Config is what a [Reconciler] is made of.
type Config struct {
	Gate    *gate.Gate
	Store   *store.Store
	Member  *cluster.Member
	Barrier cluster.Barrier
	Writer  *writer.Writer
	// Observe is told of each attempt at recovery.
	Observe func(ok bool, took time.Duration)
	Log     *slog.Logger
}

// Reconciler repairs gates: those that requests find in need of it, and those that
// its own scan comes across.
type Reconciler struct {
	cfg       Config
	throttled *slog.Logger
	queue     chan int64
	// changing lets this instance make one locked change at a time, for each coupon ID modulo its size.
	changing [64]chan struct{}
	// visits has a place for each coupon that a scan is working on.
	visits *semaphore.Weighted
	// maxVisits is its size.
	maxVisits int64
	// scanAsked asks for a scan without rests.
	scanAsked chan struct{}

	// Recoveries that run at the same time share these.
	writeTurns, shortWriteTurns, reloadTurns *rowTurns
	holds                                    *pace.Coalescer[struct{}, doubt, int64]
	rewound                                  pace.Shared[bool]
	recoveryLog                              recoveryLog

	mu sync.Mutex
	// queued has the coupons that are in the queue, or are being worked on from it.
	queued map[int64]bool
	// closed has the coupons whose gate was closed at the last look.
	closed map[int64]bool
	// recovered has this instance's last recovery of each coupon.
	recovered map[int64]recoveredAt
}

type recoveredAt struct {
	epoch int64
	home  issuance.Text
	time  time.Time
}

// New returns a reconciler, whose Run the caller starts.
func New(cfg Config) *Reconciler {
	r := &Reconciler{
		cfg: cfg, throttled: pace.Throttle(cfg.Log), queue: make(chan int64, maxQueued),
		queued: map[int64]bool{}, closed: map[int64]bool{}, recovered: map[int64]recoveredAt{},
		maxVisits: maxVisits, scanAsked: make(chan struct{}, 1), recoveryLog: recoveryLog{log: cfg.Log},
		rewound: pace.Share(issuance.StoreTimeout, Watermark{Gate: cfg.Gate, Store: cfg.Store}.isRewound),
	}
	if cfg.Gate.Topology() == redisconn.Embedded {
		r.maxVisits = maxEmbeddedVisits
	}
	r.visits = semaphore.NewWeighted(r.maxVisits)
	r.writeTurns, r.shortWriteTurns, r.reloadTurns = newRowTurns(commonTurns), newRowTurns(shortTurns), newRowTurns(commonTurns)
	r.holds = pace.NewCoalescer(maxVisits, issuance.StoreTimeout, r.placeHold)
	for i := range r.changing {
		r.changing[i] = make(chan struct{}, 1)
	}
	return r
}

// Reconcile does the next thing that a coupon's gate needs, if any, and reports
// whether it then needs nothing more.
func (r *Reconciler) Reconcile(ctx context.Context, c *issuance.Coupon) (done bool, err error) {
	if c.Freed {
		r.forget(c.ID)
		if err := r.cfg.Gate.Free(ctx, c); err != nil {
			return false, err
		}
		r.cfg.Member.Retire(c.ID)
		return true, nil
	}
	info, err := r.cfg.Gate.Inspect(ctx, c)
	if err != nil {
		return false, err
	}
	r.noteClosed(c.ID, !info.Open)
	switch {
	case !info.Open && info.HasLedger && r.isContested(c):
		return false, nil
	case !info.Open:
		opened, err := r.recover(ctx, c.ID)
		r.noteClosed(c.ID, !opened)
		return opened && !c.Archived, err
	case !info.Matches(c):
		return r.resolveMismatch(ctx, c.ID, info)
	case !info.AtHome && c.LoadedEpoch == c.Epoch:
		// Redis has lost the index of pending wins, so wallets cannot find this gate's.
		_, err = r.raiseEpoch(ctx, c.ID, 0)
		return false, err
	case c.Archived && info.OldestSerial == 0:
		err = r.free(ctx, c, info.Count)
		return err == nil, err
	}
	return !c.Archived, nil
}

// resolveMismatch deals with an open gate that differs from this instance's copy of
// the coupon. Often the copy is merely old, so the store is asked.
func (r *Reconciler) resolveMismatch(ctx context.Context, id int64, info gate.Info) (done bool, _ error) {
	c, err := r.cfg.Store.SharedCoupon(ctx, id)
	switch {
	case err != nil:
		return false, err
	case info.Matches(c.Coupon):
		return !c.Archived, nil
	case info.Epoch < c.Epoch:
		return false, nil // a recovery has begun since the gate was inspected
	case info.Epoch == c.Epoch && info.Version < c.Version:
		return false, r.ApplyTerms(ctx, c) // an editor has not got this far, or has died
	}
	// The gate has something that the store lacks, so the store has probably lost
	// commits. A higher epoch starts a recovery, which writes the gate's rows back.
	_, err = r.raiseEpoch(ctx, id, info.Epoch)
	return false, err
}

// ApplyTerms gives the gate terms that the store has committed. The instances hear
// of them first, so that none still answers SOLD_OUT from memory once the gate
// sells again.
func (r *Reconciler) ApplyTerms(ctx context.Context, c store.Coupon) error {
	if err := r.cfg.Member.Announce(ctx, c.Revision); err != nil {
		return err
	}
	return r.cfg.Gate.ApplyTerms(ctx, c.Coupon)
}

// free deletes the gate of an archived coupon whose ledger is empty.
func (r *Reconciler) free(ctx context.Context, c *issuance.Coupon, holders int64) error {
	freed, err := inTime(ctx, func(ctx context.Context) (store.Coupon, error) { return r.cfg.Store.Free(ctx, c, holders) })
	if errors.Is(err, store.ErrMoved) { // gate and store disagree, which a recovery settles
		_, raiseErr := r.raiseEpoch(ctx, c.ID, 0)
		return errors.Join(err, raiseErr)
	}
	if err != nil {
		return err
	}
	return r.finishFreeing(ctx, freed)
}

// InspectOpen describes a gate that is open. For a closed one it asks for a
// recovery, and returns [gate.ErrClosed].
func (r *Reconciler) InspectOpen(ctx context.Context, c *issuance.Coupon) (gate.Info, error) {
	info, err := r.cfg.Gate.Inspect(ctx, c)
	if err == nil && !info.Open {
		r.Enqueue(c.ID)
		return info, gate.ErrClosed
	}
	return info, err
}

// inTime bounds one call to the store.
func inTime[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, issuance.StoreTimeout)
	defer cancel()
	return call(ctx)
}

func (r *Reconciler) raiseEpoch(ctx context.Context, id, above int64) (store.Coupon, error) {
	return inTime(ctx, func(ctx context.Context) (store.Coupon, error) { return r.cfg.Store.RaiseEpoch(ctx, id, above) })
}

func (r *Reconciler) noteRecovered(c *issuance.Coupon) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recovered[c.ID] = recoveredAt{c.Epoch, c.Home, time.Now()}
}

func (r *Reconciler) lastRecovery(id int64) recoveredAt {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.recovered[id]
}

// isContested reports whether another instance has raised the epoch of a gate that
// this one has only just recovered. That happens when the two see different
// primaries. By holding back for a moment they take turns, and do not keep each
// other's gate closed for good.
func (r *Reconciler) isContested(c *issuance.Coupon) bool {
	last := r.lastRecovery(c.ID)
	return last.epoch > 1 && c.Epoch > last.epoch && time.Since(last.time) < issuance.LockLease
}

func (r *Reconciler) forget(id int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.closed, id)
	delete(r.recovered, id)
}

func (r *Reconciler) noteClosed(id int64, closed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if closed {
		r.closed[id] = true
	} else {
		delete(r.closed, id)
	}
}

// Closed returns how many gates were closed when this instance last looked.
func (r *Reconciler) Closed() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.closed)
}
