// Package gate decides claims: it is the typed Go around the Redis scripts of package lua.
package gate

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"coupond/issuance"
	"coupond/lua"
)

var (
	claimScript   = newScript("claim")
	confirmScript = newScript("confirm")
	inspectScript = newScript("inspect")
	ledgerScript  = newScript("ledger")
	holdersScript = newScript("holders")
	lockScript    = newScript("lock")
	loadScript    = newScript("load")
	openScript    = newScript("open")
	prepareScript = newScript("prepare")
	applyScript   = newScript("apply")
	freeScript    = newScript("free")
)

func newScript(name string) *redis.Script {
	prelude, _ := lua.Scripts.ReadFile("prelude.lua")
	source, _ := lua.Scripts.ReadFile(name + ".lua")
	return redis.NewScript(string(prelude) + string(source))
}

// termFields returns a coupon's terms as the fields of its state.
func termFields(c *issuance.Coupon) []any {
	return []any{
		"version", c.Version, "total", c.Total, "starts_at", int64(c.StartsAt), "ends_at", int64(c.EndsAt),
		"validity_days", int64(c.ValidityDays), "valid_until", int64(c.ValidUntil),
		"paused", c.Paused, "archived", c.Archived, "hidden", c.Access == issuance.AccessBackend,
	}
}

// formatHolding returns an issuance as a value of the duplicate set.
func formatHolding(held issuance.Issuance) string {
	b := strconv.AppendInt(make([]byte, 0, 48), held.Serial, 10)
	b = strconv.AppendInt(append(b, ' '), int64(held.IssuedAt), 10)
	return string(strconv.AppendInt(append(b, ' '), int64(held.ExpiresAt), 10))
}

// reply reads a script's flat reply from the front. After the first value that is
// missing or of the wrong type, it returns zeros and err is set.
type reply struct {
	values []any
	err    error
}

func next[T int64 | string](r *reply) (value T) {
	ok := len(r.values) > 0
	if ok {
		value, ok = r.values[0].(T)
		r.values = r.values[1:]
	}
	if !ok {
		r.fail(fmt.Errorf("expected a %T", value))
	}
	return value
}

func (r *reply) fail(err error) {
	if r.err == nil {
		r.values, r.err = nil, fmt.Errorf("redis: malformed gate state: %w", err)
	}
}

func (r *reply) more() bool                { return len(r.values) > 0 }
func (r *reply) int() int64                { return next[int64](r) }
func (r *reply) bool() bool                { return r.int() == 1 }
func (r *reply) text() string              { return next[string](r) }
func (r *reply) instant() issuance.Instant { return issuance.Instant(r.int()) }

func (r *reply) parse(digits string) int64 {
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		r.fail(err)
	}
	return n
}

// holding reads a value of the duplicate set.
func (r *reply) holding(couponID int64, user string) issuance.Issuance {
	serial, times, _ := strings.Cut(r.text(), " ")
	issuedAt, expiresAt, _ := strings.Cut(times, " ")
	return issuance.Issuance{
		CouponID: couponID, UserID: user, Serial: r.parse(serial),
		IssuedAt: issuance.Instant(r.parse(issuedAt)), ExpiresAt: issuance.Instant(r.parse(expiresAt)),
	}
}
