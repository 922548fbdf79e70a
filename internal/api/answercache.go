package api

import (
	"sync/atomic"

	"coupond/issuance"
)

const answerCacheSize = 1024

// answerCache has the last answer given about each coupon, by its ID modulo the size.
// A view's time is in milliseconds, so the polls of one millisecond share one encoding.
type answerCache [answerCacheSize]atomic.Pointer[encodedCoupon]

type encodedCoupon struct {
	view issuance.CouponView
	body []byte
	etag []string
}

func (cache *answerCache) encode(view issuance.CouponView) (*encodedCoupon, error) {
	place := &cache[view.ID%answerCacheSize]
	if last := place.Load(); last != nil && last.view == view {
		return last, nil
	}
	body, err := encode(showCoupon(view))
	if err != nil {
		return nil, err
	}
	encoded := &encodedCoupon{view: view, body: body, etag: etag(view.Coupon)}
	place.Store(encoded)
	return encoded, nil
}
