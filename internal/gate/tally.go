package gate

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"coupond/issuance"
)

// tallyLife is how long a coupon's tally outlives its last claim.
const tallyLife = 24 * time.Hour

// Tally counts a coupon's answers by code, for people to watch. No promise rests
// on it. The claim script does not keep it, since a refusal would then cost an fsync.
type Tally map[issuance.Code]int64

// AddTallies adds this instance's counts to those of all instances.
func (g *Gate) AddTallies(ctx context.Context, tallies map[*issuance.Coupon]Tally) error {
	pipe := g.cfg.Redis.Commands.Pipeline()
	for c, tally := range tallies {
		key := g.keys.tally(c.ID, c.UID)
		for code, n := range tally {
			pipe.HIncrBy(ctx, key, string(code), n)
		}
		pipe.Expire(ctx, key, tallyLife)
		if pipe.Len() >= g.commandsAtOnce {
			if _, err := pipe.Exec(ctx); err != nil {
				return err
			}
		}
	}
	_, err := pipe.Exec(ctx)
	return err
}

// Tally returns a coupon's counts over all instances.
func (g *Gate) Tally(ctx context.Context, c *issuance.Coupon) (Tally, error) {
	fields, err := g.cfg.Redis.Commands.HGetAll(ctx, g.keys.tally(c.ID, c.UID)).Result()
	if err != nil {
		return nil, fmt.Errorf("redis: %w", err)
	}
	tally := Tally{}
	for code, digits := range fields {
		n, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("redis: tally: %w", err)
		}
		tally[issuance.Code(code)] = n
	}
	return tally, nil
}
