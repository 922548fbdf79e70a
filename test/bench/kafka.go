package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"coupond/test/testbed"
)

const (
	// Draining should reach drainGoal rows a second or half the rate of bare inserts, whichever is lower.
	drainGoal = 50_000
	// Bare inserts go in statements of bareBatch rows from bareWriters connections.
	bareBatch, bareWriters = 2000, 2
	backlogPatience        = 30 * time.Minute
)

// Kafka measures the kafka queue against channel, and against the store's own speed.
type Kafka struct {
	Backlog int64 `help:"Issuances in the backlog to drain." default:"1000000"`
	Pace
}

// Validate is called by the flag parser, before any server starts.
func (c *Kafka) Validate() error {
	if c.Backlog < smallRows || c.Backlog > maxSize {
		return fmt.Errorf("--backlog must be from %d to %d", smallRows, maxSize)
	}
	return c.check()
}

// Run prints the findings. The backlog comes first, because it warms the broker's JVM.
func (c *Kafka) Run(ctx context.Context, rig *Rig) error {
	err := rig.report("kafka, draining a backlog", func() ([]finding, error) {
		return rig.withCoupon(ctx, coupondKafka, []string{"--no-kafka-write"}, func(d *deployment, coupon int64) ([]finding, error) {
			return d.drainBacklog(ctx, coupon, c.Backlog)
		})
	})
	answers := Compare{
		Strategies: []string{coupond, coupondKafka}, Workloads: []string{allWin, sellOut},
		Connections: []int{usualConnections}, Pace: c.Pace,
	}
	return errors.Join(err, answers.Run(ctx, rig))
}

func (d *deployment) drainBacklog(ctx context.Context, coupon, count int64) ([]finding, error) {
	if err := d.buildBacklog(ctx, coupon, count); err != nil {
		return nil, err
	}
	d.rig.logf("draining")
	drained, err := d.drain(ctx, count)
	if err != nil {
		return nil, err
	}
	d.rig.logf("bare inserts")
	bare, err := d.insertBare(ctx, coupon, count)
	if err != nil {
		return nil, err
	}
	return []finding{
		{what: "bare multi-row inserts", value: bare, unit: " rows/s"},
		{"coupond write, draining " + grouped(count), drained, " rows/s", atLeast(min(drainGoal, bare/2))},
		{what: "coupond write, against bare inserts", value: 100 * drained / bare, unit: "%"},
	}, nil
}

// buildBacklog leaves count issuances in the topic and no instance running. The
// sweeper would write them if it were not blocked.
func (d *deployment) buildBacklog(ctx context.Context, coupon, count int64) error {
	return d.withWritersBlocked(ctx, func() error {
		defer d.server.Kill()
		if err := d.fill(ctx, coupon, d.rig.crowd(), count); err != nil {
			return err
		}
		return d.awaitEmptyQueue(ctx)
	})
}

// drain returns the rows a second of `coupond write`, counted from its first commit,
// so that joining the group is not taken for writing.
func (d *deployment) drain(ctx context.Context, count int64) (float64, error) {
	if stored, err := d.stored(ctx); err != nil || stored > 0 {
		return 0, errors.Join(err, fmt.Errorf("%d rows were stored before the drain", stored))
	}
	binary, err := d.rig.binary(ctx)
	if err != nil {
		return 0, err
	}
	writer, err := testbed.StartProcess(ctx, testbed.Command{Path: binary, Args: []string{
		"write", "--redis", d.redis.URL(), "--mysql", d.database.DSN(), "--kafka-brokers", d.rig.kafka.Addr,
	}})
	if err != nil {
		return 0, err
	}
	defer writer.Close()
	var (
		firstAt   time.Time
		firstRows int64
	)
	err = await(ctx, "the backlog to be written", backlogPatience, func() (bool, error) {
		if !writer.Running() {
			return false, errors.New("coupond write exited")
		}
		stored, err := d.stored(ctx)
		if firstRows == 0 {
			firstAt, firstRows = time.Now(), stored
		}
		return stored >= count, err
	})
	if err != nil {
		return 0, fmt.Errorf("%w\n%s", err, writer.LogTail())
	}
	if firstRows >= count {
		return 0, errors.New("the backlog is too small to time")
	}
	return float64(count-firstRows) / time.Since(firstAt).Seconds(), nil
}

// insertBare returns the rows a second that plain inserts reach in a copy of coupond's table.
func (d *deployment) insertBare(ctx context.Context, coupon, count int64) (float64, error) {
	for _, statement := range []string{`CREATE TABLE bare LIKE issuances`, `TRUNCATE issuances`} {
		if _, err := d.database.DB.ExecContext(ctx, statement); err != nil {
			return 0, err
		}
	}
	users, start := d.rig.crowd(), time.Now()
	now := start.UTC().Format("2006-01-02 15:04:05.000")
	err := inParallel(ctx, bareWriters, int((count+bareBatch-1)/bareBatch), func(ctx context.Context, batch int) error {
		statement := []byte(`INSERT INTO bare (coupon_id, serial, user_id, issued_at, expires_at) VALUES `)
		for n := int64(batch) * bareBatch; n < min(int64(batch+1)*bareBatch, count); n++ {
			// Generated IDs hold only letters, digits and hyphens.
			statement = fmt.Appendf(statement, "(%d,%d,'%s','%s','%[4]s'),", coupon, n+1, users.ID(n), now)
		}
		_, err := d.database.DB.ExecContext(ctx, string(statement[:len(statement)-1]))
		return err
	})
	return float64(count) / time.Since(start).Seconds(), err
}
