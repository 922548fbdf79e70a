// Package recovery puts a coupon's gate right without an operator: it reopens one
// whose Redis has gone backwards, finishes or undoes a half-applied edit, and frees
// an archived coupon. Any instance may do any of it at any time.
package recovery

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"coupond/internal/cluster"
	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
)

const (
	// storeTimeout bounds one small call to the store. It outlasts the row lock of
	// a frozen instance.
	storeTimeout = 8 * time.Second
	// editLease is how long a total that was lowered in the gate waits for the
	// store's half of the edit.
	editLease = 3 * time.Second
	// contestPause is how long an instance leaves a gate alone that it has just
	// opened, when another has outbid it. Two instances that see different primaries
	// then take turns, and do not keep each other closed.
	contestPause = 2 * time.Second
)

// Config is what a [Reconciler] is made of.
type Config struct {
	Gate    *gate.Gate
	Store   *store.Store
	Member  *cluster.Member
	Barrier *Barrier
	Writer  issuance.Writer
	// Observe is told of each attempt at recovery.
	Observe func(ok bool, took time.Duration)
	Log     *slog.Logger
}

// Reconciler mends gates: those that claims raise an alarm for, and those that its
// patrol comes across.
type Reconciler struct {
	cfg    Config
	alarms chan int64

	mu      sync.Mutex
	alarmed map[int64]bool
	closed  map[int64]bool
	opened  map[int64]opening
}

type opening struct {
	epoch int64
	at    time.Time
}

// New returns a reconciler, whose Run the caller starts.
func New(cfg Config) *Reconciler {
	return &Reconciler{
		cfg: cfg, alarms: make(chan int64, maxAlarms),
		alarmed: map[int64]bool{}, closed: map[int64]bool{}, opened: map[int64]opening{},
	}
}

// Reconcile does the next thing that a coupon's gate needs, if any, and reports
// whether the gate is then as it should be.
func (m *Reconciler) Reconcile(ctx context.Context, c *issuance.Coupon) (sound bool, err error) {
	if c.Freed {
		m.noteClosed(c.ID, false)
		err = m.cfg.Gate.Free(ctx, c)
		return err == nil, err
	}
	info, err := m.cfg.Gate.Inspect(ctx, c)
	if err != nil {
		return false, err
	}
	m.noteClosed(c.ID, !info.Open)
	switch {
	case !info.Open && info.HasLedger && m.outbid(c):
		return false, nil
	case !info.Open:
		opened, err := m.recover(ctx, c.ID)
		m.noteClosed(c.ID, !opened)
		return opened && !c.Archived, err
	case info.Epoch > c.Epoch || info.Version > c.Version:
		return m.checkAhead(ctx, c.ID, info)
	case info.Version < c.Version:
		return false, m.finishEdit(ctx, c.ID)
	case info.LoweredAt != 0 && info.Now.Sub(info.LoweredAt) > editLease:
		return false, m.undoLowering(ctx, c)
	case c.Archived && info.OldestSerial == 0:
		err = m.free(ctx, c, info.Count)
		return err == nil, err
	}
	return info.LoweredAt == 0 && !c.Archived, nil
}

// checkAhead looks into a gate that is ahead of this instance's view. Usually the
// view is just old; if the store itself is behind, it has lost commits, and a
// recovery gives it back the rows that the gate has.
func (m *Reconciler) checkAhead(ctx context.Context, id int64, info gate.Info) (sound bool, _ error) {
	c, err := m.stored(ctx, id)
	if err != nil || c.Epoch >= info.Epoch && c.Version >= info.Version {
		return err == nil, err
	}
	_, err = m.raise(ctx, id, info.Epoch)
	return false, err
}

// undoLowering gives the gate its total back. It first raises the store's version,
// so that the editor, if it is only slow, can no longer commit.
func (m *Reconciler) undoLowering(ctx context.Context, c *issuance.Coupon) error {
	next, err := within(ctx, func(ctx context.Context) (store.Coupon, error) { return m.cfg.Store.Edit(ctx, c, c.Terms, false) })
	if err != nil {
		return err
	}
	m.cfg.Log.Warn("undid an edit that was left half applied", "coupon", c.ID)
	return m.ApplyEdit(ctx, next)
}

func (m *Reconciler) finishEdit(ctx context.Context, id int64) error {
	c, err := m.stored(ctx, id)
	if err != nil {
		return err
	}
	return m.ApplyEdit(ctx, c)
}

// ApplyEdit gives the gate terms that the store has committed. The instances hear
// of them first, so that none still answers SOLD_OUT from memory, to a user who may
// have won since, when the gate sells again.
func (m *Reconciler) ApplyEdit(ctx context.Context, c store.Coupon) error {
	if err := m.cfg.Member.Announce(ctx, c.Revision); err != nil {
		return err
	}
	return m.cfg.Gate.ApplyEdit(ctx, c.Coupon)
}

// free deletes the gate of an archived coupon whose ledger is empty.
func (m *Reconciler) free(ctx context.Context, c *issuance.Coupon, holders int64) error {
	freed, err := within(ctx, func(ctx context.Context) (store.Coupon, error) { return m.cfg.Store.Free(ctx, c, holders) })
	if errors.Is(err, store.ErrMoved) { // gate and store disagree, which a recovery settles
		_, raiseErr := m.raise(ctx, c.ID, 0)
		return errors.Join(err, raiseErr)
	}
	if err != nil {
		return err
	}
	if err := m.cfg.Member.Announce(ctx, freed.Revision); err != nil {
		return err
	}
	return m.cfg.Gate.Free(ctx, c)
}

func (m *Reconciler) stored(ctx context.Context, id int64) (store.Coupon, error) {
	return within(ctx, func(ctx context.Context) (store.Coupon, error) { return m.cfg.Store.Coupon(ctx, id) })
}

func (m *Reconciler) raise(ctx context.Context, id, above int64) (store.Coupon, error) {
	return within(ctx, func(ctx context.Context) (store.Coupon, error) { return m.cfg.Store.RaiseEpoch(ctx, id, above) })
}

func (m *Reconciler) noteOpened(c *issuance.Coupon) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.opened[c.ID] = opening{c.Epoch, time.Now()}
}

// outbid reports whether another instance has raised the epoch of a gate that
// this one has only just recovered.
func (m *Reconciler) outbid(c *issuance.Coupon) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.opened[c.ID]
	return last.epoch > 1 && c.Epoch > last.epoch && time.Since(last.at) < contestPause
}

func (m *Reconciler) noteClosed(id int64, closed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if closed {
		m.closed[id] = true
	} else {
		delete(m.closed, id)
	}
}

// Closed returns how many gates were closed when this instance last looked.
func (m *Reconciler) Closed() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.closed)
}

// within makes one small call to the store.
func within[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return call(ctx)
}
