// Package writer takes issuances the last step: into the store, and then out of
// the ledger. The queues feed a [Writer]; a [Sweeper] feeds it whatever a crash or
// a lost reply left in the ledger.
package writer

import (
	"context"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"coupond/internal/store"
	"coupond/issuance"
)

const (
	// tryTimeout ends one try at a write, so that a dead connection is given up.
	tryTimeout = 12 * time.Second
	// The pause between tries grows from firstPause to longestPause, with jitter.
	firstPause   = 20 * time.Millisecond
	longestPause = 500 * time.Millisecond
	// logEvery spaces the log lines about one outage.
	logEvery = 5 * time.Second
)

// Store is where the rows go.
type Store interface {
	Write(ctx context.Context, entries []*issuance.Entry) (store.Written, error)
	ParkMessage(ctx context.Context, source string, payload []byte, reason string) (bool, error)
}

// Observer counts the work of writers and sweepers.
type Observer interface {
	ObserveWrite(rows int, took time.Duration)
	ObserveWriteRetry()
	ObserveParked(n int)
	ObserveSweep(issuances int)
}

// Writer implements [issuance.Writer].
type Writer struct {
	store     Store
	confirmer *confirmer
	observer  Observer
	log       *slog.Logger
	outage    rate.Sometimes
}

// New returns a writer, whose Run the caller starts.
func New(s Store, ledger Confirmer, observer Observer, log *slog.Logger) *Writer {
	return &Writer{
		store: s, confirmer: newConfirmer(ledger, log), observer: observer, log: log,
		outage: rate.Sometimes{Interval: logEvery},
	}
}

// Run confirms what has been stored until ctx ends, and then confirms the rest.
func (w *Writer) Run(ctx context.Context) error {
	w.confirmer.run(ctx)
	return nil
}

// Write implements [issuance.Writer].
func (w *Writer) Write(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
	began := time.Now()
	written, err := persist(ctx, w, func(ctx context.Context) (store.Written, error) { return w.store.Write(ctx, entries) })
	if err != nil {
		return nil, err
	}
	w.observer.ObserveWrite(written.New, time.Since(began))
	w.reportParked(written.Parked)
	// An entry with a parked issuance stays in the ledger, which marks its holders
	// as not to be relied on until the recovery that parking starts has dropped them.
	for i, e := range entries {
		if written.Results[i] == issuance.Stored && !e.Excerpt {
			w.confirmer.add(e)
		}
	}
	return written.Results, nil
}

// Park keeps a message that is not an entry of this deployment. It fails only when
// ctx ends.
func (w *Writer) Park(ctx context.Context, source string, payload []byte, reason string) error {
	isNew, err := persist(ctx, w, func(ctx context.Context) (bool, error) { return w.store.ParkMessage(ctx, source, payload, reason) })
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

// persist tries until it succeeds or ctx ends. Every write is safe to repeat, so
// an outage, a deadlock and a commit of unknown outcome are all met the same way.
func persist[T any](ctx context.Context, w *Writer, try func(context.Context) (T, error)) (T, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstPause, longestPause
	return backoff.Retry(ctx, func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, tryTimeout)
		defer cancel()
		return try(ctx)
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(err error, _ time.Duration) {
		w.observer.ObserveWriteRetry()
		w.outage.Do(func() { w.log.Warn("the store did not take a write; trying again", "error", err) })
	}))
}
