package bench

import (
	"context"
	"net/http"
	"strconv"

	"coupond/internal/client"
	"coupond/test/load"
)

const (
	// stride is a prime that walks over the holders without repeating one.
	stride              = 1_000_000_007
	couponsFilledAtOnce = 16
)

// holding is a user's issuance of a coupon.
type holding struct {
	coupon int64
	user   string
}

// picker returns the holding that request n is about.
type picker func(n int64) holding

// holdings is a set of users who hold one coupon each. The coupons have equal shares
// of them, in order.
type holdings struct {
	users   load.Users
	coupons []int64
	holders int64 // a multiple of the number of coupons
}

func (h holdings) perCoupon() int64 { return h.holders / int64(len(h.coupons)) }

// holderAt returns the number of the user whom request n is about. Consecutive requests
// are far apart in every index, and none repeats a user until all have had a turn.
func (h holdings) holderAt(n int64) int64 { return n % h.holders * stride % h.holders }

// scattered is the picker for holderAt.
func (h holdings) scattered(n int64) holding {
	holder := h.holderAt(n)
	return holding{h.coupons[holder/h.perCoupon()], h.users.ID(holder)}
}

// newHoldings creates coupons, and stores that many new holders over them.
func (d *deployment) newHoldings(ctx context.Context, coupons int, holders int64) (holdings, error) {
	ids, err := d.create(ctx, coupons, endlessStock)
	if err != nil {
		return holdings{}, err
	}
	h := holdings{users: d.rig.crowd(), coupons: ids, holders: holders}
	return h, d.store(ctx, h)
}

// store makes the holders win, and waits for their rows.
func (d *deployment) store(ctx context.Context, h holdings) error {
	if !d.strategy.stores() {
		return nil
	}
	before, err := d.stored(ctx)
	if err != nil {
		return err
	}
	if err := inParallel(ctx, couponsFilledAtOnce, len(h.coupons), func(ctx context.Context, i int) error {
		users := h.users
		users.First += int64(i) * h.perCoupon()
		return d.fill(ctx, h.coupons[i], users, h.perCoupon())
	}); err != nil {
		return err
	}
	return d.awaitStored(ctx, before+h.holders)
}

// reads makes request n a GET of path by the picked user.
func (d *deployment) reads(path string, pick picker) load.Shape {
	return func(dst []byte, n int64) []byte {
		return d.target.Append(dst, load.Request{Method: http.MethodGet, Path: path, User: pick(n).user})
	}
}

// orders makes request n a "/redeem" or "/release" of the picked holding. Each holding
// has an order of its own, which is the same for both.
func (d *deployment) orders(action string, pick picker) load.Shape {
	return func(dst []byte, n int64) []byte {
		h := pick(n)
		body := `{"order_id":"o` + strconv.FormatInt(h.coupon, 10) + h.user + `"}`
		return d.target.Append(dst, load.Request{Method: http.MethodPost, Path: client.CouponPath(h.coupon, action), User: h.user, Body: []byte(body)})
	}
}
