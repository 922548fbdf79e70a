package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"coupond/internal/client"
	"coupond/test/load"
)

const (
	resumePatience = 5 * time.Minute
	// Claims should resume in quickResume seconds for up to quickHolders, and a
	// reload should take slowResume seconds at most for up to slowHolders.
	quickHolders, quickResume = 100_000, 3
	slowHolders, slowResume   = 1_000_000, 15
	// memoryBudget is the most megabytes that an instance should need.
	memoryBudget = 100
)

// Recovery measures how long claims stop when Redis restarts or is flushed.
type Recovery struct {
	Holders []int64 `help:"Holders of the coupon; each size is measured." default:"100000,1000000"`
}

// Validate is called by the flag parser, before any server starts.
func (c *Recovery) Validate() error {
	for _, holders := range c.Holders {
		if holders < 1 || holders > maxSize {
			return fmt.Errorf("--holders must be from 1 to %d", maxSize)
		}
	}
	return nil
}

// Run prints the findings.
func (c *Recovery) Run(ctx context.Context, rig *Rig) (err error) {
	for _, holders := range c.Holders {
		err = errors.Join(err, rig.report(fmt.Sprintf("recovery, with %s holders", grouped(holders)),
			func() ([]finding, error) {
				return rig.withCoupon(ctx, coupond, nil, func(d *deployment, coupon int64) ([]finding, error) { return d.recoveries(ctx, coupon, holders) })
			}))
	}
	return err
}

func (d *deployment) recoveries(ctx context.Context, coupon, count int64) ([]finding, error) {
	holders := d.rig.crowd()
	if err := d.grant(ctx, coupon, holders, count); err != nil {
		return nil, err
	}
	// Otherwise the heap that the filling left would pass for the recovery's.
	if err := d.restart(); err != nil {
		return nil, err
	}
	if err := d.awaitWin(ctx, coupon); err != nil {
		return nil, err
	}
	var reload target
	if count <= quickHolders {
		reload = atMost(quickResume)
	} else if count <= slowHolders {
		reload = atMost(slowResume)
	}
	var findings []finding
	for _, fault := range []struct {
		name   string
		cause  func() error
		target target
	}{
		{"kill -9 and restart of Redis", d.redis.Restart, atMost(quickResume)},
		{"FLUSHALL", func() error { return d.redis.Client().FlushAll(ctx).Err() }, reload},
	} {
		start := time.Now()
		if err := fault.cause(); err != nil {
			return findings, err
		}
		back := time.Now()
		peak, err := peakMB(ctx, d.server.PID(), func() error { return d.awaitWin(ctx, coupon) })
		resumed := time.Since(back)
		if err == nil {
			err = d.checkHolders(ctx, coupon, holders, count)
		}
		if err != nil {
			return findings, fmt.Errorf("after %s: %w\n%s", fault.name, err, d.server.LogTail())
		}
		findings = append(findings,
			finding{what: fault.name + ": until Redis answers", value: back.Sub(start).Seconds(), unit: " s"},
			finding{fault.name + ": from then until a claim wins", resumed.Seconds(), " s", fault.target},
			finding{fault.name + ": coupond's peak RSS", peak, " MB", atMost(memoryBudget)})
	}
	return findings, nil
}

// awaitWin has new users claim until one wins.
func (d *deployment) awaitWin(ctx context.Context, coupon int64) error {
	return await(ctx, "a claim to win", resumePatience, func() (bool, error) {
		answer, err := d.admin.Claim(ctx, coupon, d.rig.crowd().ID(0))
		if err == nil && answer.Code != client.Issued && !isTemporary(answer.Code) {
			err = fmt.Errorf("a new user got %s", answer.Code)
		}
		return answer.Code == client.Issued, err
	})
}

// checkHolders makes sure that the gate did not open quickly by forgetting who had won.
func (d *deployment) checkHolders(ctx context.Context, coupon int64, holders load.Users, count int64) error {
	for _, n := range []int64{0, count / 2, count - 1} {
		answer, err := d.admin.Claim(ctx, coupon, holders.ID(n))
		if err != nil {
			return err
		}
		if answer.Code != alreadyIssued {
			return fmt.Errorf("a holder got %s", answer.Code)
		}
	}
	return nil
}
