package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"coupond/internal/pace"
	"coupond/test/bench/baseline"
	"coupond/test/load"
)

const (
	// sizingHolders is enough for Redis's fixed costs to vanish in the average.
	sizingHolders = 100_000
	holderBudget  = 100 // bytes of Redis
	// crowdStretch lengthens the timed part, since one turn of so many connections takes a good part of a second.
	crowdStretch = 3
)

// Scale measures memory, many connections and many holders.
type Scale struct {
	Connections int   `help:"Size of the crowd of connections; 0 skips that part." default:"10000"`
	Holders     int64 `help:"Holders of the large coupon; 0 skips that part." default:"10000000"`
	Pace
}

// Validate is called by the flag parser, before any server starts.
func (c *Scale) Validate() error {
	if c.Connections < 0 || c.Connections > load.MaxConnections || c.Holders < 0 || c.Holders > maxSize {
		return fmt.Errorf("--connections must be from 0 to %d, and --holders from 0 to %d", load.MaxConnections, maxSize)
	}
	return c.check()
}

// Run prints each part as it ends, the slowest last.
func (c *Scale) Run(ctx context.Context, rig *Rig) error {
	err := errors.Join(
		rig.report("a full queue", func() ([]finding, error) { return rig.fullQueue(ctx, usualConnections) }),
		// Entries of one win each take the most memory. Without fsync they come sooner.
		rig.report("a queue filled one win at a time", func() ([]finding, error) { return rig.fullQueue(ctx, 1, "--durability=memory") }),
		rig.report("Redis memory", func() ([]finding, error) { return rig.holderSizes(ctx) }),
	)
	if c.Connections > 0 {
		crowd := Compare{
			Strategies: []string{baseline.NoOp, coupond}, Workloads: []string{sellOut, allWin},
			Connections: []int{c.Connections}, Pace: Pace{Duration: crowdStretch * c.Duration, Rounds: c.Rounds},
		}
		fmt.Fprintf(rig.out, "\n## %s connections\n", grouped(int64(c.Connections)))
		_, crowdErr := crowd.measure(ctx, rig)
		err = errors.Join(err, crowdErr)
	}
	if c.Holders > 0 {
		err = errors.Join(err, rig.report(grouped(c.Holders)+" holders", func() ([]finding, error) { return c.manyHolders(ctx, rig) }))
	}
	return err
}

func (r *Rig) fullQueue(ctx context.Context, connections int, args ...string) ([]finding, error) {
	return r.withCoupon(ctx, coupond, args, func(d *deployment, coupon int64) ([]finding, error) {
		loadCtx, stop := context.WithCancel(ctx)
		defer stop()
		plan := d.plan(d.target.Claims(r.crowd(), coupon), connections, 3*drainPatience)
		plan.Started = r.mysql.Pause
		plan.Observe = func(reply load.Reply) {
			if reply.Outcome != load.OK {
				stop()
			}
		}
		var result load.Result
		peak, err := peakMB(ctx, d.server.PID(), func() (err error) {
			defer r.mysql.Resume()
			result, err = load.Run(loadCtx, plan)
			return err
		})
		if err != nil {
			return nil, err
		}
		if result.Outcomes[queueFull].Count() == 0 {
			return nil, fmt.Errorf("the queue did not fill: %s", result)
		}
		wins := result.Outcomes[load.OK].Count()
		return []finding{
			{what: "wins queued while MySQL is paused", value: float64(wins)},
			{"coupond's peak RSS", peak, " MB", atMost(memoryBudget)},
		}, d.awaitRows(ctx, coupon, wins)
	})
}

func (r *Rig) holderSizes(ctx context.Context) (findings []finding, err error) {
	for _, uuid := range []bool{false, true} {
		users := r.crowd()
		users.UUID = uuid
		found, err := r.withCoupon(ctx, coupond, nil, func(d *deployment, coupon int64) ([]finding, error) {
			return d.sizedGrant(ctx, coupon, users, sizingHolders)
		})
		if err != nil {
			return findings, err
		}
		findings = append(findings, found...)
	}
	return findings, nil
}

// sizedGrant is grant that finds what a holder costs Redis once the ledger is empty.
func (d *deployment) sizedGrant(ctx context.Context, coupon int64, users load.Users, count int64) ([]finding, error) {
	before, err := d.redisBytes(ctx)
	if err != nil {
		return nil, err
	}
	if err := d.grant(ctx, coupon, users, count); err != nil {
		return nil, err
	}
	// Confirming follows the commit, and Redis frees its clients' buffers lazily.
	if err := pace.Sleep(ctx, time.Second); err != nil {
		return nil, err
	}
	after, err := d.redisBytes(ctx)
	if err != nil {
		return nil, err
	}
	what := fmt.Sprintf("Redis bytes a holder, with %s IDs of %d bytes", grouped(count), len(users.ID(0)))
	return []finding{{what, (after - before) / float64(count), "", atMost(holderBudget)}}, nil
}

// redisBytes is what Redis has allocated, less its buffers.
func (d *deployment) redisBytes(ctx context.Context) (total float64, err error) {
	info := d.redis.Client().InfoMap(ctx, "memory")
	if err := info.Err(); err != nil {
		return 0, err
	}
	for field, sign := range map[string]float64{"used_memory": 1, "mem_clients_normal": -1, "mem_aof_buffer": -1} {
		bytes, err := strconv.ParseFloat(info.Item("Memory", field), 64)
		if err != nil {
			return 0, fmt.Errorf("read %s from Redis: %w", field, err)
		}
		total += sign * bytes
	}
	return total, nil
}

// manyHolders runs all-win on an empty store, and then on a coupon with its holders.
func (c *Scale) manyHolders(ctx context.Context, rig *Rig) ([]finding, error) {
	return rig.withCoupon(ctx, coupond, nil, func(d *deployment, coupon int64) ([]finding, error) {
		empty, err := c.allWin(ctx, d, coupon)
		if err != nil {
			return nil, err
		}
		large, err := d.createOne(ctx, endlessStock)
		if err != nil {
			return nil, err
		}
		start := time.Now()
		findings, err := d.sizedGrant(ctx, large, rig.crowd(), c.Holders)
		if err != nil {
			return nil, err
		}
		findings = append(findings, finding{what: "filling through issue-batch", value: float64(c.Holders) / time.Since(start).Seconds(), unit: " rows/s"})
		full, err := c.allWin(ctx, d, large)
		if err != nil {
			return findings, err
		}
		for _, col := range []column{colAnswers, colRows, colWinP99, colErrors, colRSS} {
			what := fmt.Sprintf("all-win %s (on an empty store: %s)", col, number(empty.get(col)))
			findings = append(findings, finding{what: what, value: full.get(col)})
		}
		return findings, nil
	})
}

func (c *Scale) allWin(ctx context.Context, d *deployment, coupon int64) (figures, error) {
	s := &session{deployment: d, trial: trial{connections: usualConnections}}
	rounds := make([]figures, c.Rounds)
	for i := range rounds {
		f, line, err := s.watch(ctx, s.claims(d.rig.crowd(), c.Duration, coupon))
		if err != nil {
			return nil, err
		}
		f.addStorage(line, c.Duration)
		rounds[i] = f
	}
	return summarise(rounds), nil
}
