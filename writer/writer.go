// Package writer takes issuances the last step: into the store, and then out of
// the ledger. A row gets to the store in one of three ways:
//
//   - From a queue, by [Writer.Write]. In a healthy run that is nearly all of them.
//   - From the ledger, by [Writer.WriteLedger], for whoever cannot wait for the queue.
//   - From the gate's holders, by [Writer.WriteHolders], for an answer that needs a row.
//
// A recovery uses the last two under its own epoch. Every write is safe to repeat,
// so it does no harm when an issuance comes more than one way.
package writer

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"coupond/internal/gate"
	"coupond/internal/pace"
	"coupond/internal/store"
	"coupond/issuance"
)

// Observer counts the work of writers and sweepers.
type Observer interface {
	ObserveWrite(rows int, took time.Duration)
	ObserveWriteRetry()
	ObserveParked(n int)
	ObserveSweep(issuances int)
}

// Writer implements [issuance.Writer].
type Writer struct {
	store     *store.Store
	gate      *gate.Gate
	confirmer *confirmer
	observer  Observer
	log       *slog.Logger
	throttled *slog.Logger
}

// New returns a writer, whose Run the caller starts.
func New(s *store.Store, g *gate.Gate, observer Observer, log *slog.Logger) *Writer {
	throttled := pace.Throttle(log)
	return &Writer{store: s, gate: g, confirmer: newConfirmer(g, throttled), observer: observer, log: log, throttled: throttled}
}

// Run confirms what has been stored until ctx ends, and then confirms the rest.
func (w *Writer) Run(ctx context.Context) error {
	w.confirmer.run(ctx)
	return nil
}

// Write implements [issuance.Writer].
func (w *Writer) Write(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
	written, err := w.commit(ctx, entries, giveUpOnLock)
	if err != nil {
		return nil, err
	}
	for _, e := range whollyStored(entries, written) {
		w.confirmer.add(e)
	}
	return written.Results, nil
}

// whollyStored returns the entries whose issuances all have rows. Only they may leave
// the ledger. One with a parked issuance stays, so that its holders read as pending
// until the recovery that parking starts has removed them.
func whollyStored(entries []*issuance.Entry, written store.Written) (stored []*issuance.Entry) {
	for i, e := range entries {
		if written.Results[i] == issuance.Stored {
			stored = append(stored, e)
		}
	}
	return stored
}

// onLock says what a write does when the store answers [issuance.ErrLocked].
type onLock bool

const (
	// giveUpOnLock is for a caller that has other coupons to see to.
	giveUpOnLock onLock = false
	waitForLock  onLock = true
)

// commit gives entries to the store, for as long as ctx lasts.
func (w *Writer) commit(ctx context.Context, entries []*issuance.Entry, locked onLock) (store.Written, error) {
	began := time.Now()
	written, err := persist(ctx, w, locked, func(ctx context.Context) (store.Written, error) { return w.store.Write(ctx, entries) })
	if err != nil {
		return written, err
	}
	w.observer.ObserveWrite(written.New, time.Since(began))
	w.reportParked(written.Parked)
	return written, nil
}

// Park keeps a message that is not an entry of this deployment. It fails only when
// ctx ends.
func (w *Writer) Park(ctx context.Context, source string, payload []byte, reason string) error {
	isNew, err := persist(ctx, w, waitForLock, func(ctx context.Context) (bool, error) { return w.store.ParkMessage(ctx, source, payload, reason) })
	if isNew {
		w.reportParked(1)
	}
	return err
}

func (w *Writer) reportParked(n int) {
	if n > 0 {
		w.observer.ObserveParked(n)
		w.log.Error("parked in dead_letters; see: coupond dead-letters list", "count", n)
	}
}

// persist tries a write until it succeeds or ctx ends. An outage, a deadlock and a
// commit of unknown outcome are all met the same way.
func persist[T any](ctx context.Context, w *Writer, locked onLock, write func(context.Context) (T, error)) (T, error) {
	try := func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, issuance.StoreTimeout)
		defer cancel()
		return write(ctx)
	}
	return pace.Retry(ctx, try, func(err error) bool {
		w.observer.ObserveWriteRetry()
		w.throttled.Warn("the store did not take a write; trying again", "error", err)
		return locked == waitForLock || !errors.Is(err, issuance.ErrLocked)
	})
}
