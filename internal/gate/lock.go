package gate

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"coupond/issuance"
)

// ErrLockLost means that someone else has taken the lock, or that Redis has lost it
// or some of what was loaded under it. The call that returns it has written nothing.
var ErrLockLost = errors.New("the gate's lock was lost")

var (
	lockScript          = newScript[leaseArgs, lockReply]("lock")
	lockForChangeScript = newScript[lockForChangeArgs, lockReply]("lock_for_change")
	renewScript         = newScript[leaseArgs, lockReply]("renew")
	unlockScript        = newScript[unlockArgs, lockReply]("unlock")
	clearScript         = newScript[clearArgs, lockReply]("clear")
	loadScript          = newScript[loadArgs, lockReply]("load")
	savedScript         = newScript[savedArgs, lockReply]("saved")
	amendScript         = newScript[amendArgs, lockReply]("amend")
	openScript          = newScript[openArgs, lockReply]("open")
)

type lockReply struct {
	// Held is false if the script did nothing. Each script says when.
	Held bool `lua:"held"`
	// Holders is how many the gate had when it was locked for a change.
	Holders int64  `lua:"holders"`
	Home    string `lua:"home"`
}

// Lock keeps a gate closed, and everyone else from working on it. It has a lease
// of [issuance.LockLease], and a random token that each of its writes shows.
type Lock struct {
	// Home is where a recovery loads the gate.
	Home issuance.Text

	gate   *Gate
	coupon *issuance.Coupon
	token  string
}

type leaseArgs struct {
	Token   string `lua:"token"`
	LeaseMS int64  `lua:"lease_ms"`
}

// Lock locks a closed gate, for a recovery, which ends with [Lock.Open]. It returns
// nil if the gate is open or is locked already.
func (g *Gate) Lock(ctx context.Context, c *issuance.Coupon) (*Lock, error) {
	l := &Lock{gate: g, coupon: c, token: rand.Text()}
	reply, err := lockScript.run(ctx, g, c, leaseArgs{Token: l.token, LeaseMS: issuance.LockLease.Milliseconds()})
	if !reply.Held {
		return nil, err
	}
	l.Home = issuance.Text(reply.Home)
	return l, nil
}

type lockForChangeArgs struct {
	Token   string `lua:"token"`
	LeaseMS int64  `lua:"lease_ms"`
	WaitMS  int64  `lua:"wait_ms"`
	Epoch   int64  `lua:"epoch"`
	Version int64  `lua:"version"`
}

// LockForChange locks an open gate, for a change that ends with [Lock.Unlock], and
// counts its holders. For [issuance.LockWait], claims wait and are not refused. It
// returns nil unless the gate is open, at the coupon's epoch and version.
func (g *Gate) LockForChange(ctx context.Context, c *issuance.Coupon) (_ *Lock, holders int64, _ error) {
	l := &Lock{gate: g, coupon: c, token: rand.Text()}
	reply, err := lockForChangeScript.run(ctx, g, c, lockForChangeArgs{
		Token: l.token, LeaseMS: issuance.LockLease.Milliseconds(), WaitMS: issuance.LockWait.Milliseconds(),
		Epoch: c.Epoch, Version: c.Version,
	})
	if issuance.CodeOf(err) == issuance.OutcomeUnknown {
		_ = l.Unlock(ctx, c, 0) // in case it was taken; otherwise its lease runs out
	}
	if !reply.Held {
		return nil, 0, issuance.NotChanged(err)
	}
	return l, reply.Holders, nil
}

// Renew extends the lease.
func (l *Lock) Renew(ctx context.Context) error { return l.setLease(ctx, issuance.LockLease) }

// Abandon ends the lease and leaves the gate closed, so that a recovery can take
// over at once.
func (l *Lock) Abandon(ctx context.Context) error { return l.setLease(ctx, 0) }

func (l *Lock) setLease(ctx context.Context, lease time.Duration) error {
	return runLocked(ctx, l, renewScript, leaseArgs{Token: l.token, LeaseMS: lease.Milliseconds()})
}

type unlockArgs struct {
	Token          string   `lua:"token"`
	Version        int64    `lua:"version"`
	HoldersVersion int64    `lua:"holders_version"`
	Terms          []string `lua:"terms"`
}

// Unlock lets the gate go on where it stopped, with c's terms unless it has later ones.
// A holdersVersion of 0 keeps the gate's.
func (l *Lock) Unlock(ctx context.Context, c *issuance.Coupon, holdersVersion int64) error {
	return runLocked(ctx, l, unlockScript, unlockArgs{Token: l.token, Version: c.Version, HoldersVersion: holdersVersion, Terms: termFields(c)})
}

type savedArgs struct {
	Token  string `lua:"token"`
	Serial int64  `lua:"serial"`
}

// NoteSaved notes that the store has every win of the gate, up to its highest serial.
// The note lasts until the gate opens.
func (l *Lock) NoteSaved(ctx context.Context, serial int64) error {
	return runLocked(ctx, l, savedScript, savedArgs{Token: l.token, Serial: serial})
}

type clearArgs struct {
	Token string `lua:"token"`
}

// Clear removes every holder.
func (l *Lock) Clear(ctx context.Context) error {
	return runLocked(ctx, l, clearScript, clearArgs{Token: l.token})
}

type loadArgs struct {
	Token string `lua:"token"`
	// Holders is user, value, user, value, ...
	Holders []string `lua:"holders"`
}

// Load adds holders, for a recovery.
func (l *Lock) Load(ctx context.Context, rows []issuance.Holding) error {
	for chunk := range slices.Chunk(rows, maxPairs) {
		if err := runLocked(ctx, l, loadScript, loadArgs{Token: l.token, Holders: holderPairs(chunk)}); err != nil {
			return err
		}
	}
	return nil
}

type amendArgs struct {
	Token   string   `lua:"token"`
	Serial  int64    `lua:"serial"`
	Holders []string `lua:"holders"`
}

// Amend adds or replaces holders, for a change. Serials go on after theirs.
func (l *Lock) Amend(ctx context.Context, rows []issuance.Holding) error {
	for chunk := range slices.Chunk(rows, maxPairs) {
		args := amendArgs{Token: l.token, Holders: holderPairs(chunk)}
		for _, row := range chunk {
			args.Serial = max(args.Serial, row.Serial)
		}
		if err := runLocked(ctx, l, amendScript, args); err != nil {
			return err
		}
	}
	return nil
}

func holderPairs(rows []issuance.Holding) []string {
	pairs := make([]string, 0, 2*len(rows))
	for _, row := range rows {
		pairs = append(pairs, row.UserID, formatHolder(HolderOf(row)))
	}
	return pairs
}

// Opening is what a gate starts from, beside its coupon.
type Opening struct {
	// Count is how many holders it must have, and serials go on after Serial.
	Count, Serial  int64
	HoldersVersion int64
	// MinRevision is what an instance must have seen to make winners.
	MinRevision int64
}

type openArgs struct {
	Token          string   `lua:"token"`
	Epoch          int64    `lua:"epoch"`
	Serial         int64    `lua:"serial"`
	Count          int64    `lua:"count"`
	HoldersVersion int64    `lua:"holders_version"`
	MinRevision    int64    `lua:"min_revision"`
	Terms          []string `lua:"terms"`
}

// Open opens the gate in c's epoch, with its terms and an empty ledger.
func (l *Lock) Open(ctx context.Context, c *issuance.Coupon, o Opening) error {
	return runLocked(ctx, l, openScript, openArgs{
		Token: l.token, Epoch: c.Epoch, Serial: o.Serial, Count: o.Count,
		HoldersVersion: o.HoldersVersion, MinRevision: o.MinRevision, Terms: termFields(c),
	})
}

func runLocked[Args any](ctx context.Context, l *Lock, s script[Args, lockReply], args Args) error {
	reply, err := s.run(ctx, l.gate, l.coupon, args)
	if err == nil && !reply.Held {
		return ErrLockLost
	}
	return err
}
