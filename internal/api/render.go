package api

import (
	"maps"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"coupond/issuance"
)

// Answers are appended field by field, since reflection would cost more than the
// rest of a claim. A label is the JSON that goes before a value.

func appendNumber(b []byte, label string, n int64) []byte {
	return strconv.AppendInt(append(b, label...), n, 10)
}

func appendText(b []byte, label, text string) []byte {
	// The only error is invalid UTF-8, which is then written as U+FFFD.
	b, _ = jsontext.AppendQuote(append(b, label...), text)
	return b
}

func appendTextOrNull(b []byte, label, text string) []byte {
	if text == "" {
		return appendNull(b, label)
	}
	return appendText(b, label, text)
}

func appendNull(b []byte, label string) []byte { return append(append(b, label...), "null"...) }

func appendInstant(b []byte, label string, at issuance.Instant) []byte {
	return at.AppendJSON(append(b, label...))
}

func appendList[T any](b []byte, label string, items []T, appendItem func([]byte, T) []byte) []byte {
	b = append(append(b, label...), '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendItem(b, item)
	}
	return append(b, ']')
}

func appendIssuanceFields(b []byte, i *issuance.Issuance) []byte {
	b = appendNumber(b, `{"coupon_id":`, i.CouponID)
	b = appendText(b, `,"user_id":`, i.UserID)
	b = appendNumber(b, `,"serial":`, i.Serial)
	b = appendInstant(b, `,"issued_at":`, i.IssuedAt)
	return appendInstant(b, `,"expires_at":`, i.ExpiresAt)
}

func appendIssuance(b []byte, label string, i *issuance.Issuance) []byte {
	return append(appendIssuanceFields(append(b, label...), i), '}')
}

func appendHoldingFields(b []byte, h *issuance.Holding) []byte {
	b = appendIssuanceFields(b, &h.Issuance)
	b = appendText(b, `,"status":`, string(h.Status))
	b = appendTextOrNull(b, `,"order_id":`, string(h.OrderID))
	return appendInstant(b, `,"redeemed_at":`, h.RedeemedAt)
}

func appendHolding(b []byte, h issuance.Holding) []byte {
	return append(appendHoldingFields(b, &h), '}')
}

func appendWalletItem(b []byte, item issuance.WalletItem) []byte {
	return append(appendOffer(appendHoldingFields(b, &item.Holding), item.Coupon), '}')
}

// appendOffer appends what a shop needs to show a coupon and to price it.
func appendOffer(b []byte, c *issuance.Coupon) []byte {
	b = appendTextOrNull(b, `,"key":`, string(c.Key))
	b = appendText(b, `,"name":`, c.Name)
	b = append(b, `,"metadata":`...)
	if len(c.Metadata) == 0 {
		return append(b, "{}"...)
	}
	return append(b, c.Metadata...)
}

// appendCouponFront appends the fields that only an edit changes.
func appendCouponFront(b []byte, c *issuance.Coupon) []byte {
	b = appendOffer(appendNumber(b, `{"id":`, c.ID), c)
	b = appendNumber(b, `,"total_quantity":`, c.Total)
	b = appendText(b, `,"access":`, string(c.Access))
	b = appendInstant(b, `,"starts_at":`, c.StartsAt)
	b = appendInstant(b, `,"ends_at":`, c.EndsAt)
	if c.ValidityDays == 0 {
		b = appendNull(b, `,"validity_days":`)
	} else {
		b = appendNumber(b, `,"validity_days":`, int64(c.ValidityDays))
	}
	b = appendInstant(b, `,"valid_until":`, c.ValidUntil)
	b = strconv.AppendBool(append(b, `,"paused":`...), c.Paused)
	return appendNumber(b, `,"version":`, c.Version)
}

func appendCouponBack(b []byte, s issuance.CouponView) []byte {
	b = appendNumber(b, `,"issued_quantity":`, s.Issued)
	b = appendNumber(b, `,"remaining_quantity":`, s.Remaining())
	b = appendText(b, `,"state":`, string(s.State()))
	return append(appendInstant(b, `,"server_time":`, s.Now), '}')
}

func appendCoupon(b []byte, s issuance.CouponView) []byte {
	return appendCouponBack(appendCouponFront(b, s.Coupon), s)
}

func appendStats(b []byte, s issuance.Stats) []byte {
	var age int64
	if s.OldestUnwritten != 0 {
		age = max(s.Now.Sub(s.OldestUnwritten).Milliseconds(), 0)
	}
	b = appendCoupon(append(b, `{"coupon":`...), s.CouponView)
	b = appendNumber(b, `,"backlog":`, s.Backlog)
	b = appendNumber(b, `,"oldest_unwritten_ms":`, age)
	b = append(b, `,"claims":{`...)
	separator := ""
	for _, code := range slices.Sorted(maps.Keys(s.Claims)) {
		b = appendNumber(appendText(b, separator, string(code)), ":", s.Claims[code])
		separator = ","
	}
	return append(b, "}}"...)
}

func appendEvent(b []byte, e issuance.Event) []byte {
	b = appendNumber(b, `{"id":`, e.ID)
	b = appendNumber(b, `,"coupon_id":`, e.CouponID)
	b = appendInstant(b, `,"at":`, e.At)
	b = appendText(b, `,"action":`, string(e.Action))
	if e.UserID != "" {
		b = appendText(b, `,"user_id":`, string(e.UserID))
	}
	if e.OrderID != "" {
		b = appendText(b, `,"order_id":`, string(e.OrderID))
	}
	if e.Reason != "" {
		b = appendText(b, `,"reason":`, string(e.Reason))
	}
	if len(e.Changes) > 0 {
		b = append(append(b, `,"changes":`...), e.Changes...)
	}
	return append(b, '}')
}
