package api

import (
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"coupond/issuance"
)

// What a crowd is answered, claims and wallets, is appended field by field to a pooled
// buffer, since reflection would cost more than the rest. A label is the JSON before a value.

func appendNumber(b []byte, label string, n int64) []byte {
	return strconv.AppendInt(append(b, label...), n, 10)
}

func appendText(b []byte, label, text string) []byte {
	// The only error is invalid UTF-8, which is then written as U+FFFD.
	b, _ = jsontext.AppendQuote(append(b, label...), text)
	return b
}

func appendInstant(b []byte, label string, at issuance.Instant) []byte {
	return at.AppendJSON(append(b, label...))
}

func appendNullable(b []byte, label string, text issuance.Text) []byte {
	if text == "" {
		return append(append(b, label...), "null"...)
	}
	return appendText(b, label, string(text))
}

func appendIssuance(b []byte, label string, i *issuance.Issuance) []byte {
	return append(appendUnclosed(append(b, label...), i), '}')
}

// appendWalletItem adds to an issuance its status, and what a shop needs to show its
// coupon and to price it.
func appendWalletItem(b []byte, item *issuance.WalletItem) []byte {
	b = appendUnclosed(b, &item.Issuance)
	b = appendText(b, `,"status":`, string(item.Status))
	b = appendNullable(b, `,"order_id":`, item.OrderID)
	b = appendInstant(b, `,"redeemed_at":`, item.RedeemedAt)
	b = appendNullable(b, `,"key":`, item.Coupon.Key)
	b = appendText(b, `,"name":`, item.Coupon.Name)
	b = append(append(b, `,"metadata":`...), item.Coupon.Metadata.JSON()...)
	return append(b, '}')
}

func appendWallet(b []byte, page issuance.Page[issuance.WalletItem]) []byte {
	b = append(b, `{"items":[`...)
	for i := range page.Items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendWalletItem(b, &page.Items[i])
	}
	return append(appendNullable(b, `],"next_cursor":`, issuance.Text(formatCursor(page.Next))), '}')
}

// appendUnclosed appends an issuance without its closing brace.
func appendUnclosed(b []byte, i *issuance.Issuance) []byte {
	b = appendNumber(b, `{"coupon_id":`, i.CouponID)
	b = appendText(b, `,"user_id":`, i.UserID)
	b = appendNumber(b, `,"serial":`, i.Serial)
	b = appendInstant(b, `,"issued_at":`, i.IssuedAt)
	return appendInstant(b, `,"expires_at":`, i.ExpiresAt)
}

const maxPooledBytes = 256 << 10

type buffer struct{ bytes []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func newBuffer() *buffer { return buffers.Get().(*buffer) }

// release empties the buffer and returns it to the pool.
func (b *buffer) release() {
	if cap(b.bytes) <= maxPooledBytes {
		b.bytes = b.bytes[:0]
		buffers.Put(b)
	}
}
