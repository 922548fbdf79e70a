package gate

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"coupond/issuance"
)

// LockLease is how long an attempt keeps others off the gate without renewing.
const LockLease = 2 * time.Second

// loadChunk is how many holders one script loads; Lua's unpack fails near 8,000
// values.
const loadChunk = 2500

// ErrStale means that another attempt has taken the gate, or that Redis has gone
// backwards again. The attempt has written nothing since.
var ErrStale = errors.New("the recovery no longer holds the gate")

// Lock is one try at recovering a gate, which it holds closed under a token.
type Lock struct {
	gate   *Gate
	coupon *issuance.Coupon
	token  string
}

// Lock locks a gate that fails its checks. It returns nil if the gate is sound
// or another attempt holds it.
func (g *Gate) Lock(ctx context.Context, c *issuance.Coupon) (*Lock, error) {
	a := &Lock{gate: g, coupon: c, token: rand.Text()}
	if held, err := g.ask(ctx, lockScript, c, a.token, LockLease.Milliseconds(), false); !held {
		return nil, err
	}
	return a, nil
}

func (a *Lock) run(ctx context.Context, script *redis.Script, args ...any) error {
	held, err := a.gate.ask(ctx, script, a.coupon, append([]any{a.token}, args...)...)
	if err == nil && !held {
		return ErrStale
	}
	return err
}

// Renew extends the attempt's lease.
func (a *Lock) Renew(ctx context.Context) error {
	return a.run(ctx, lockScript, LockLease.Milliseconds(), true)
}

// Abandon ends the lease, so that the next attempt need not wait for it. The gate
// stays closed.
func (a *Lock) Abandon(ctx context.Context) error { return a.run(ctx, lockScript, 0, true) }

// Clear empties the duplicate set.
func (a *Lock) Clear(ctx context.Context) error { return a.run(ctx, loadScript) }

// Load adds holders to the duplicate set.
func (a *Lock) Load(ctx context.Context, holders []issuance.Holding) error {
	for chunk := range slices.Chunk(holders, loadChunk) {
		args := make([]any, 0, 2*len(chunk))
		for i := range chunk {
			args = append(args, &chunk[i].UserID, formatHolding(chunk[i].Issuance))
		}
		if err := a.run(ctx, loadScript, args...); err != nil {
			return err
		}
	}
	return nil
}

// Open opens the gate in the coupon's epoch and with its terms, provided that the
// duplicate set has count holders. Serials go on after the given one.
func (a *Lock) Open(ctx context.Context, c *issuance.Coupon, count, serial int64) error {
	return a.run(ctx, openScript, append([]any{c.Epoch, serial, count}, termFields(c)...)...)
}
