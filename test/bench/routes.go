package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"coupond/internal/client"
	"coupond/internal/pace"
	"coupond/test/load"
)

const (
	smallRows    = 10_000
	smallCoupons = 10
	// sqlConnections is enough to keep a route that reads SQL busy.
	sqlConnections = 32
	maxSize        = endlessStock / 2
	pageSize       = 100
	idleSpell      = 3 * time.Second
	// smallExports brings the heap to its working size, as one long export does.
	smallExports = 20
)

// Routes measures the routes other than a plain claim.
type Routes struct {
	Rows    int64 `help:"Rows at the large size; the small one has 10,000." default:"1000000"`
	Coupons int   `help:"Coupons at the large size; the small one has 10." default:"10000"`
	Pace
}

// Validate is called by the flag parser, before any server starts.
func (c *Routes) Validate() error {
	if c.Rows < smallRows || c.Rows > maxSize || c.Coupons < smallCoupons || c.Coupons > maxSize {
		return fmt.Errorf("--rows must be from %d, and --coupons from %d, to %d", smallRows, smallCoupons, maxSize)
	}
	return c.check()
}

// Run prints the findings.
func (c *Routes) Run(ctx context.Context, rig *Rig) error {
	return errors.Join(
		rig.report("routes, side by side", func() ([]finding, error) { return rig.compareRoutes(ctx, c.Pace) }),
		rig.report("routes, by size", func() ([]finding, error) { return c.compareSizes(ctx, rig) }),
	)
}

// shop is a deployment with many idle coupons and one that holds its rows.
type shop struct {
	*deployment
	coupon   int64
	held     holdings
	redeemed int64
	pages    []load.Request // spread over the whole list
}

func (r *Rig) openShop(ctx context.Context, coupons int, rows int64) (*shop, error) {
	r.logf("creating %s coupons", grouped(int64(coupons)))
	d, err := r.deploy(ctx, strategyNamed(coupond), tuning{})
	if err != nil {
		return nil, err
	}
	ids, err := d.create(ctx, coupons, endlessStock)
	if err != nil {
		d.close()
		return nil, err
	}
	return &shop{deployment: d, coupon: ids[0], held: holdings{users: r.crowd(), coupons: ids[:1], holders: rows}}, nil
}

// stock stores the rows, and walks the list once because cursors cannot be made up.
func (s *shop) stock(ctx context.Context) error {
	s.rig.logf("storing %s rows", grouped(s.held.holders))
	if err := s.store(ctx, s.held); err != nil {
		return err
	}
	for at := (client.Cursor{Limit: fullBatch}); ; {
		path := client.CouponPath(s.coupon, "/issuances") + client.Cursor{After: at.After, Limit: pageSize}.Query()
		page, err := s.admin.Issuances(ctx, s.coupon, at)
		if err != nil {
			return err
		}
		if len(page.Items) >= pageSize {
			s.pages = append(s.pages, asOperator(path))
		}
		at.After = page.NextCursor
		if at.After == "" {
			return nil
		}
	}
}

func (s *shop) wallets(pace Pace) load.Plan {
	return s.plan(s.reads("/wallet", s.held.scattered), sqlConnections, pace.Duration/2)
}

// redeems spends each issuance once, because a repeat writes nothing.
func (s *shop) redeems(pace Pace) load.Plan {
	plan := s.plan(s.orders("/redeem", s.held.scattered), sqlConnections, pace.Duration/2)
	plan.First = s.redeemed
	plan.Requests = int64(smallRows / pace.Rounds)
	s.redeemed += plan.Requests
	return plan
}

func (s *shop) issuancePages(pace Pace) load.Plan {
	return s.plan(s.target.Cycle(s.pages...), sqlConnections, pace.Duration/2)
}

func (s *shop) couponPages(pace Pace) load.Plan {
	return s.plan(s.target.Cycle(asOperator("/coupons"+client.Cursor{Limit: smallCoupons}.Query())), sqlConnections, pace.Duration/2)
}

func (c *Routes) compareSizes(ctx context.Context, rig *Rig) ([]finding, error) {
	large, err := rig.openShop(ctx, c.Coupons, c.Rows)
	if err != nil {
		return nil, err
	}
	defer large.close()
	findings, err := large.idle(ctx, c.Coupons)
	if err != nil {
		return nil, err
	}
	small, err := rig.openShop(ctx, smallCoupons, smallRows)
	if err != nil {
		return findings, err
	}
	defer small.close()
	if err := errors.Join(large.stock(ctx), small.stock(ctx)); err != nil {
		return findings, err
	}
	for _, route := range []struct {
		name string
		plan func(*shop, Pace) load.Plan
	}{
		{"wallet", (*shop).wallets}, {"redeem", (*shop).redeems},
		{"page of issuances", (*shop).issuancePages}, {"page of coupons", (*shop).couponPages},
	} {
		rig.logf("%s", route.name)
		rates, err := interleave(c.Rounds,
			func() (float64, error) { return rateOf(ctx, route.plan(small, c.Pace), load.OK) },
			func() (float64, error) { return rateOf(ctx, route.plan(large, c.Pace), load.OK) })
		if err != nil {
			return findings, fmt.Errorf("%s: %w", route.name, err)
		}
		what := fmt.Sprintf("%s: cost at the large size (%s/s), against the small (%s/s)", route.name, number(rates[1]), number(rates[0]))
		findings = append(findings, finding{what, rates[0] / rates[1], "x", atMost(2)})
	}
	export, err := large.exportMemory(ctx)
	return append(findings, export...), err
}

func (s *shop) idle(ctx context.Context, coupons int) ([]finding, error) {
	// The first spell lets MySQL finish flushing what the set-up wrote.
	var own, servers float64
	for range 2 {
		own, servers = cpuSeconds(s.server.PID()), cpuSeconds(s.redis.PID())+cpuSeconds(s.rig.mysql.PID())
		if err := pace.Sleep(ctx, idleSpell); err != nil {
			return nil, err
		}
	}
	own = cpuSeconds(s.server.PID()) - own
	servers = cpuSeconds(s.redis.PID()) + cpuSeconds(s.rig.mysql.PID()) - servers
	what := grouped(int64(coupons)) + " idle coupons: "
	return []finding{
		{what + "coupond's share of a core", 100 * own / idleSpell.Seconds(), "%", atMost(5)},
		{what + "with Redis and MySQL", 100 * (own + servers) / idleSpell.Seconds(), "%", atMost(5)},
	}, nil
}

// exportMemory compares peaks within one fresh process, small export first.
func (s *shop) exportMemory(ctx context.Context) ([]finding, error) {
	s.rig.logf("export")
	few, err := s.createOne(ctx, smallRows)
	if err != nil {
		return nil, err
	}
	if err := s.grant(ctx, few, s.rig.crowd(), smallRows); err != nil {
		return nil, err
	}
	if err := s.restart(); err != nil {
		return nil, err
	}
	small, err := peakMB(ctx, s.server.PID(), func() error {
		return inParallel(ctx, 1, smallExports, func(ctx context.Context, _ int) error { return s.export(ctx, few, smallRows) })
	})
	if err != nil {
		return nil, err
	}
	start := time.Now()
	large, err := peakMB(ctx, s.server.PID(), func() error { return s.export(ctx, s.coupon, s.held.holders) })
	if err != nil {
		return nil, err
	}
	what := fmt.Sprintf("export: peak RSS for %s rows (%s MB), against %s (%s MB)", grouped(s.held.holders), number(large), grouped(smallRows), number(small))
	return []finding{
		{what, large / small, "x", atMost(1.25)},
		{what: "export: rows", value: float64(s.held.holders) / time.Since(start).Seconds(), unit: "/s"},
	}, nil
}

// lineCounter counts the lines written to it.
type lineCounter int64

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

func (s *shop) export(ctx context.Context, coupon, rows int64) error {
	body, err := s.admin.Export(ctx, coupon)
	if err != nil {
		return err
	}
	defer body.Close()
	var lines lineCounter
	if _, err := io.Copy(&lines, body); err != nil {
		return err
	}
	if int64(lines) != rows+1 {
		return fmt.Errorf("the export has %d lines for %d rows and a heading", lines, rows)
	}
	return nil
}
