package chaos

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// changeEvery is the pause between two of the operator's changes.
const changeEvery = 300 * time.Millisecond

// operator changes the side coupons throughout a drop, faults or not.
type operator struct {
	*crowd
	// busy is held during a change. A fault that must know what an instance's next edit or
	// recovery is about takes it to keep the operator out.
	busy sync.Mutex
}

// work makes changes until ctx ends.
func (o *operator) work(ctx context.Context, r *rand.Rand) {
	featured, other := o.scarce, o.bulk
	isPaused, isHidden := map[*coupon]bool{}, map[*coupon]bool{}
	for ; ctx.Err() == nil; time.Sleep(changeEvery) {
		if o.lull.Load() && r.IntN(2) > 0 {
			continue
		}
		change := func(c *coupon, to Change) {
			o.persist(ctx, r, func(via *instance) string { return o.edit(via, c, to) })
		}
		side := pick(r, o.scarce, o.bulk)
		o.busy.Lock()
		switch roll := r.IntN(10); {
		case roll < 3: // a little more, a little less, or less than is gone
			change(o.scarce, Change{Total: new(o.shown(o.scarce) + pick[int64](r, 20, 12, 4, -1))})
		case roll < 5:
			change(featured, Change{Key: &featured.ownKey})
			featured, other = other, featured
			change(featured, Change{Key: new(movingKey)})
		case roll < 7 && isPaused[side], roll == 5:
			isPaused[side] = !isPaused[side]
			change(side, Change{Paused: new(isPaused[side])})
		case roll < 8:
			isHidden[side] = !isHidden[side]
			change(side, Change{Hidden: new(isHidden[side])})
		case roll < 9:
			o.revoke(ctx, r, side)
		default:
			o.send(r, Request{Op: List, Coupon: o.scarce.id})
		}
		o.busy.Unlock()
	}
}

// revoke takes an issuance away, and has its user try all that could bring it back.
func (o *operator) revoke(ctx context.Context, r *rand.Rand, of *coupon) {
	user := o.oldUser(r, of)
	redeem := Request{Op: Redeem, Coupon: of.id, User: user, Order: pick(r, orders...)}
	if r.IntN(4) == 0 {
		o.send(r, redeem)
	}
	o.persist(ctx, r, func(via *instance) string {
		a := via.ask(Request{Op: Revoke, Coupon: of.id, User: user})
		o.add(a)
		return a.Code
	})
	o.send(r, o.draw(r, Claim, of, user), Request{Op: Wallet, User: user}, redeem)
}

// persist repeats a request until its answer is final, as the API tells clients to.
func (o *operator) persist(ctx context.Context, r *rand.Rand, try func(via *instance) (code string)) {
	for giveUpAt := time.Now().Add(patience); ctx.Err() == nil && time.Now().Before(giveUpAt); time.Sleep(changeEvery) {
		if via := pick(r, o.fleet...); !via.unlisted.Load() && !isRetry(try(via)) {
			return
		}
	}
}

// rest keeps the operator out until the function that it returns is called.
func (o *operator) rest() (resume func()) {
	o.busy.Lock()
	return o.busy.Unlock
}
