package gate

import (
	"context"
	"hash/crc32"
	"strconv"

	"coupond/issuance"
)

var (
	applyScript = newScript[applyArgs, none]("apply")
	freeScript  = newScript[none, none]("free")
)

type applyArgs struct {
	Version int64    `lua:"version"`
	Terms   []string `lua:"terms"`
}

// termFields returns the terms that the scripts need, as field, value, ... of the
// gate's state.
func termFields(c *issuance.Coupon) []string {
	return []string{
		"version", number(c.Version),
		"total", number(c.Total),
		"starts_at", number(c.StartsAt),
		"ends_at", number(c.EndsAt),
		"validity_days", number(c.ValidityDays),
		"valid_until", number(c.ValidUntil),
		"paused", flag(c.Paused),
		"archived", flag(c.Archived),
		"address", number(addressOf(c)),
	}
}

// addressOf is a checksum of the terms by which a request finds a coupon, and is
// allowed to: its key and its access.
func addressOf(c *issuance.Coupon) int64 {
	return int64(crc32.ChecksumIEEE([]byte(string(c.Access) + "/" + string(c.Key))))
}

func number[T ~int64](n T) string { return strconv.FormatInt(int64(n), 10) }

func flag(set bool) string {
	if set {
		return "1"
	}
	return "0"
}

// lacksTerms reports whether a gate with this version and total has missed an edit
// of c, or has a total that the store never committed.
func lacksTerms(c *issuance.Coupon, version, total int64) bool {
	return version < c.Version || version == c.Version && total != c.Total
}

// ApplyTerms gives the gate terms that the store has committed, unless it has later
// ones. A gate that has lost its state gets them when it is recovered.
func (g *Gate) ApplyTerms(ctx context.Context, c *issuance.Coupon) error {
	_, err := applyScript.run(ctx, g, c, applyArgs{Version: c.Version, Terms: termFields(c)})
	return err
}

// Free deletes the gate of a coupon that the store has marked as freed.
func (g *Gate) Free(ctx context.Context, c *issuance.Coupon) error {
	if _, err := freeScript.run(ctx, g, c, none{}); err != nil {
		return err
	}
	g.forget(c.ID)
	return g.cfg.Redis.Commands.Unlink(ctx, g.keys.tally(c.ID, c.UID)).Err()
}
