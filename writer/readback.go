package writer

import (
	"context"
	"math"
	"slices"

	"coupond/internal/gate"
	"coupond/internal/store"
	"coupond/issuance"
)

// WholeLedger is the serial by which [Writer.WriteLedger] writes every entry.
const WholeLedger = math.MaxInt64

// WriteLedger writes and confirms a coupon's ledger up to a serial, and returns how
// many rows that added. It returns [gate.ErrClosed] if a recovery has taken over.
func (w *Writer) WriteLedger(ctx context.Context, c *issuance.Coupon, through int64) (added int, _ error) {
	written, err := w.writeLedger(ctx, c, through, ownEpoch, waitForLock)
	return written.added, err
}

func ownEpoch(e *issuance.Entry) int64 { return e.Epoch }

// RecoverLedger writes the whole ledger for the recovery that has raised c's epoch,
// and reports whether it parked anything.
func (w *Writer) RecoverLedger(ctx context.Context, c *issuance.Coupon) (parked bool, _ error) {
	written, err := w.writeLedger(ctx, c, WholeLedger, func(*issuance.Entry) int64 { return c.Epoch }, waitForLock)
	return written.parked, err
}

type ledgerWritten struct {
	added  int
	parked bool
}

func (w *Writer) writeLedger(ctx context.Context, c *issuance.Coupon, through int64, fenceOf func(*issuance.Entry) int64, locked onLock) (total ledgerWritten, _ error) {
	for page, err := range w.gate.Ledger(ctx, c) {
		if err != nil {
			return total, issuance.NotChanged(err)
		}
		page = slices.DeleteFunc(page, func(e *issuance.Entry) bool { return e.FirstSerial > through })
		if len(page) == 0 {
			break
		}
		for _, e := range page {
			e.Fence = fenceOf(e)
		}
		written, err := w.commitFenced(ctx, page, locked)
		if err != nil {
			return total, err
		}
		total.added += written.New
		total.parked = total.parked || slices.Contains(written.Results, issuance.Parked)
		w.confirmer.confirm(ctx, whollyStored(page, written))
	}
	return total, nil
}

// WriteHolders stores issuances that the gate of the given epoch has shown. They stay
// in the ledger, whose entries may hold others too. It returns [gate.ErrClosed] if
// the store refuses any, since a recovery is then due.
func (w *Writer) WriteHolders(ctx context.Context, c *issuance.Coupon, epoch int64, holders []issuance.Issuance) error {
	written, err := w.commitFenced(ctx, entriesOf(holders, c, epoch, epoch), waitForLock)
	if slices.Contains(written.Results, issuance.Parked) {
		return gate.ErrClosed
	}
	return err
}

// RecoverHolders writes all of the gate's holders for the recovery that has raised
// c's epoch.
func (w *Writer) RecoverHolders(ctx context.Context, c *issuance.Coupon) error {
	for holders, err := range w.gate.Holders(ctx, c) {
		if err != nil {
			return err
		}
		// They were won in the last epoch in which the gate was opened.
		if _, err := w.commitFenced(ctx, entriesOf(issuancesOf(holders), c, c.LoadedEpoch, c.Epoch), waitForLock); err != nil {
			return err
		}
	}
	return nil
}

func issuancesOf(holders []gate.Holder) []issuance.Issuance {
	issuances := make([]issuance.Issuance, len(holders))
	for i, held := range holders {
		issuances[i] = held.Issuance
	}
	return issuances
}

func entriesOf(holders []issuance.Issuance, c *issuance.Coupon, epoch, fence int64) []*issuance.Entry {
	entries := make([]*issuance.Entry, len(holders))
	for i, held := range holders {
		entries[i] = issuance.EntryOf(held, c.UID, epoch)
		entries[i].Fence = fence
	}
	return entries
}

// commitFenced writes what was read back from the gate. Unlike a queue it gives up
// on an outage, since the gate still has it all.
func (w *Writer) commitFenced(ctx context.Context, entries []*issuance.Entry, locked onLock) (store.Written, error) {
	ctx, cancel := context.WithTimeout(ctx, issuance.StoreTimeout)
	defer cancel()
	written, err := w.commit(ctx, entries, locked)
	if slices.Contains(written.Results, issuance.Fenced) {
		return written, gate.ErrClosed
	}
	return written, issuance.NotChanged(err)
}
