package soldout

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/gate"
	"coupond/issuance"
)

const total = 1000

// rig is a cache in front of a sold-out gate, on a synctest clock.
type rig struct {
	*Cache
	coupon   *issuance.Coupon
	verdict  issuance.Verdict
	holders  int
	reported int64
	stale    bool
	// rowsErr ends the reading of a freed coupon's rows.
	rowsErr error
}

func crowd(code issuance.Code) []issuance.Outcome {
	return slices.Repeat([]issuance.Outcome{{Code: code}}, issuance.MaxBatch)
}

func newRig() *rig {
	r := &rig{
		coupon:  &issuance.Coupon{ID: 1, Terms: issuance.Terms{Total: total}},
		verdict: issuance.Verdict{Outcomes: crowd(issuance.SoldOut), Epoch: 1, Serial: total}, holders: total,
	}
	r.Cache = New(Config{
		OnSale:  func(int64, time.Time) (*issuance.Coupon, bool) { return r.coupon, !r.stale },
		Refused: func(_, claims int64) { r.reported += claims },
		Holders: func(context.Context, *issuance.Coupon) iter.Seq2[[]gate.Holder, error] {
			return func(yield func([]gate.Holder, error) bool) {
				for i := 0; i < r.holders && yield([]gate.Holder{{Issuance: issuance.Issuance{UserID: fmt.Sprint("holder-", i)}}}, nil); {
					i++
				}
			}
		},
		Rows: func(context.Context, int64) iter.Seq2[[]issuance.Holding, error] {
			rows := make([]issuance.Holding, r.holders)
			for i := range rows {
				rows[i].UserID = fmt.Sprint("holder-", i)
			}
			return func(yield func([]issuance.Holding, error) bool) { yield(rows, r.rowsErr) }
		},
	})
	return r
}

// free makes the coupon a freed one, of which an instance knows only the ID.
func (r *rig) free() {
	r.coupon = &issuance.Coupon{ID: 1, Freed: true}
	r.verdict = issuance.Verdict{Outcomes: crowd(issuance.Ended), Serial: total}
}

// call sends a crowd to the gate, a moment later.
func (r *rig) call() {
	time.Sleep(time.Millisecond)
	r.verdict.Now = issuance.At(time.Now())
	r.Learn(r.coupon, r.verdict, time.Now())
}

func (r *rig) warm(t *testing.T) {
	r.call()
	if s := r.pruneAndPick(); s != nil {
		r.build(t.Context(), s)
	}
	require.Zero(t, r.refuses(), "no call has come since the holders were read")
	r.call()
}

// refuses returns how many of a thousand strangers are refused from memory.
func (r *rig) refuses() (n int64) {
	for i := range 1000 {
		if r.Refusal(1, fmt.Sprint("stranger-", i)) == r.verdict.Outcomes[0].Code {
			n++
		}
	}
	return n
}

func TestStrangersAreRefusedFromMemoryAndHoldersNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		r.warm(t)
		refused := r.refuses()
		assert.Greater(t, refused, int64(985))
		for i := range total {
			require.Empty(t, r.Refusal(1, fmt.Sprint("holder-", i)))
		}
		time.Sleep(forgetAfter + time.Second)
		r.pruneAndPick()
		assert.Equal(t, refused, r.reported)
		assert.Empty(t, r.sellOuts)
	})
}

func TestMemoryIsNotTrusted(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"long after the gate's last word":   func(*rig) { time.Sleep(TrustFor) },
		"with a stale view":                 func(r *rig) { r.stale = true },
		"once the coupon is in the archive": func(r *rig) { r.coupon = nil },
		"once the coupon has changed":       func(r *rig) { r.coupon = new(*r.coupon) },
		"at another serial":                 func(r *rig) { r.verdict.Serial++; r.call() },
		"in another epoch":                  func(r *rig) { r.verdict.Epoch++; r.call() },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig()
			r.warm(t)
			require.Positive(t, r.refuses())
			change(r)
			assert.Zero(t, r.refuses(), name)
		})
	}
}

func TestNothingIsRemembered(t *testing.T) {
	for name, arrange := range map[string]func(*rig){
		"while an edit is half applied":    func(r *rig) { r.verdict.NeedsRepair = true },
		"while there are winners":          func(r *rig) { r.verdict.Winners = &issuance.Entry{} },
		"of a full queue":                  func(r *rig) { r.verdict.Outcomes = crowd(issuance.QueueFull) },
		"from a store that fails":          func(r *rig) { r.free(); r.rowsErr = errors.New("down") },
		"of a window that may be extended": func(r *rig) { r.verdict.Outcomes = crowd(issuance.Ended) },
		"from too few holders":             func(r *rig) { r.holders-- },
		"just before the window ends":      func(r *rig) { r.coupon.EndsAt = issuance.At(time.Now().Add(TrustFor)) },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig()
			arrange(r)
			r.warm(t)
			assert.Zero(t, r.refuses(), name)
		})
	}
}

func TestAFreedCouponsStrangersAreToldThatItHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		r.warm(t)
		r.free()
		r.warm(t)
		r.coupon = new(*r.coupon) // each call has a copy of its own
		r.call()
		r.coupon = nil
		assert.Greater(t, r.refuses(), int64(985))
		for i := range total {
			require.Empty(t, r.Refusal(1, fmt.Sprint("holder-", i)))
		}
	})
}

func TestMemoryOfAFreedCouponIsNotTrusted(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"long after the store's last word": func(*rig) { time.Sleep(TrustFor) },
		"on hold, or with a stale view":    func(r *rig) { r.stale = true },
		"once it has another row":          func(r *rig) { r.verdict.Serial++; r.call() },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig()
			r.free()
			r.warm(t)
			require.Positive(t, r.refuses())
			change(r)
			assert.Zero(t, r.refuses(), name)
		})
	}
}
