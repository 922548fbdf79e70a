package gate

import (
	"context"
	"fmt"
	"time"
)

// Watermark is how far Redis knows the store to have got.
type Watermark struct {
	// Ticks is the store's counter that only rises, and Restores counts its restores.
	Ticks    int64 `lua:"ticks"`
	Restores int64 `lua:"restores"`
}

var watermarkScript = newScript[Watermark, Watermark]("watermark")

// Watermark returns the watermark, which is zero in an empty Redis.
func (g *Gate) Watermark(ctx context.Context) (Watermark, error) {
	return g.RaiseWatermark(ctx, Watermark{})
}

// RaiseWatermark raises the watermark, and returns what it was before.
func (g *Gate) RaiseWatermark(ctx context.Context, to Watermark) (Watermark, error) {
	return watermarkScript.run(ctx, g, noCoupon(0), to)
}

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
