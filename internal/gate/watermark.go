package gate

import (
	"context"
	"fmt"
	"time"

	"coupond/issuance"
)

// Watermark is how far Redis knows the store to have got.
type Watermark struct {
	// Identity is that of the Redis which answered.
	Identity string `lua:"identity"`
	// Ticks is the store's counter that only rises, and Restores counts its restores.
	Ticks    int64 `lua:"ticks"`
	Restores int64 `lua:"restores"`
	// Rewound says that this Redis has lacked a count that had been copied to it, since
	// it last started or became the primary.
	Rewound bool `lua:"rewound"`
}

// WatermarkUpdate is what an instance has read in the store. A zero field changes nothing.
type WatermarkUpdate struct {
	Ticks    int64 `lua:"ticks"`
	Restores int64 `lua:"restores"`
	// Copied is the highest count that any instance has copied to Redis.
	Copied int64 `lua:"copied"`
}

var watermarkScript = newScript[WatermarkUpdate, Watermark]("watermark")

// Watermark returns the watermark, which is zero in an empty Redis.
func (g *Gate) Watermark(ctx context.Context) (Watermark, error) {
	return g.UpdateWatermark(ctx, WatermarkUpdate{})
}

// UpdateWatermark raises the watermark, and returns the numbers that it had before.
func (g *Gate) UpdateWatermark(ctx context.Context, update WatermarkUpdate) (Watermark, error) {
	mark, err := watermarkScript.run(ctx, g, noCoupon(0), update)
	return mark, issuance.NotChanged(err)
}

// IsBesideWatermark reports whether a coupon's gate is sure to be on the same server as
// the watermark. In a cluster most are not.
func (g *Gate) IsBesideWatermark(c *issuance.Coupon) bool { return g.keys.tagOf(c.ID) == 0 }

// CheckWritable checks that every primary answers, and that Redis takes a write: it is
// neither out of memory nor read-only.
func (g *Gate) CheckWritable(ctx context.Context) error {
	err := g.Ping(ctx)
	if err == nil {
		err = g.cfg.Redis.Commands.Set(ctx, g.keys.tagged(0)+"probe", "", time.Millisecond).Err()
	}
	if err != nil {
		return fmt.Errorf("redis: %w", err)
	}
	return nil
}
