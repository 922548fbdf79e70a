package api

import (
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"coupond/issuance"
)

// A claim's answer is appended field by field to a pooled buffer, since reflection
// would cost more than the rest of the claim. A label is the JSON before a value.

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

func appendIssuance(b []byte, label string, i *issuance.Issuance) []byte {
	b = append(b, label...)
	b = appendNumber(b, `{"coupon_id":`, i.CouponID)
	b = appendText(b, `,"user_id":`, i.UserID)
	b = appendNumber(b, `,"serial":`, i.Serial)
	b = appendInstant(b, `,"issued_at":`, i.IssuedAt)
	b = appendInstant(b, `,"expires_at":`, i.ExpiresAt)
	return append(b, '}')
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
