package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"coupond/internal/client"
	"coupond/test/load"
)

const (
	serialTakers = 16
	// rangeSize is the serials in one range, and the users in one timed issue-batch.
	rangeSize = 100
)

// span is the serials from first to last.
type span struct{ first, last int64 }

// countSerials returns how many serials were handed out, and how many of those were repeats.
func countSerials(spans []span) (taken, repeats int64) {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	var highest int64
	for _, s := range spans {
		taken += s.last - s.first + 1
		repeats += max(min(highest, s.last)-s.first+1, 0)
		highest = max(highest, s.last)
	}
	return taken, repeats
}

// compareSerials prints how fast each source hands out serials, and fails if any overlap.
func (r *Rig) compareSerials(ctx context.Context, rounds int, duration time.Duration) error {
	r.logf("serials")
	d, err := r.deploy(ctx, strategyNamed(coupond), tuning{})
	if err != nil {
		return err
	}
	defer d.close()
	d.database.DB.SetMaxIdleConns(serialTakers)
	if _, err := d.database.DB.ExecContext(ctx, `CREATE TABLE serial_counters (id INT PRIMARY KEY, value BIGINT NOT NULL)`); err != nil {
		return err
	}
	sources := []struct {
		name    string
		take    func() ([]span, time.Duration, error)
		repeats int64
	}{
		{name: "SQL row, one at a time", take: d.fromSQL(ctx, duration, takeOne)},
		{name: fmt.Sprintf("SQL row, ranges of %d", rangeSize), take: d.fromSQL(ctx, duration, takeRange)},
		{name: fmt.Sprintf("gate, through issue-batch of %d", rangeSize), take: d.fromGate(ctx, duration)},
	}
	measures := make([]func() (float64, error), len(sources))
	for i := range sources {
		measures[i] = func() (float64, error) {
			spans, elapsed, err := sources[i].take()
			taken, repeats := countSerials(spans)
			sources[i].repeats += repeats
			return float64(taken) / elapsed.Seconds(), err
		}
	}
	rates, err := interleave(rounds, measures...)
	if err != nil {
		return err
	}
	t := table{title: serials, rows: [][]string{{"source", "serials/s", "handed out twice"}}}
	for i, source := range sources {
		t.rows = append(t.rows, []string{source.name, number(rates[i]), grouped(source.repeats)})
		if source.repeats > 0 {
			err = errors.Join(err, fmt.Errorf("serials overlap: %s", source.name))
		}
	}
	t.print(r.out)
	return err
}

func takeOne(ctx context.Context, db *sqlx.DB) (span, error) {
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return span{}, err
	}
	defer func() { _ = tx.Rollback() }()
	var next int64
	if err := tx.GetContext(ctx, &next, `SELECT value + 1 FROM serial_counters WHERE id = 1 FOR UPDATE`); err != nil {
		return span{}, err
	}
	if _, err := tx.ExecContext(ctx, `UPDATE serial_counters SET value = value + 1 WHERE id = 1`); err != nil {
		return span{}, err
	}
	return span{next, next}, tx.Commit()
}

func takeRange(ctx context.Context, db *sqlx.DB) (span, error) {
	result, err := db.ExecContext(ctx, fmt.Sprintf(`UPDATE serial_counters SET value = LAST_INSERT_ID(value + %d) WHERE id = 1`, rangeSize))
	if err != nil {
		return span{}, err
	}
	last, err := result.LastInsertId()
	return span{last - rangeSize + 1, last}, err
}

func (d *deployment) fromSQL(
	ctx context.Context, duration time.Duration, take func(context.Context, *sqlx.DB) (span, error),
) func() ([]span, time.Duration, error) {
	return func() ([]span, time.Duration, error) {
		if _, err := d.database.DB.ExecContext(ctx, `REPLACE INTO serial_counters VALUES (1, 0)`); err != nil {
			return nil, 0, err
		}
		taken, start := make([][]span, serialTakers), time.Now()
		err := inParallel(ctx, serialTakers, serialTakers, func(ctx context.Context, i int) error {
			for time.Since(start) < duration {
				s, err := take(ctx, d.database.DB)
				if err != nil {
					return err
				}
				taken[i] = append(taken[i], s)
			}
			return nil
		})
		return slices.Concat(taken...), time.Since(start), err
	}
}

func (d *deployment) fromGate(ctx context.Context, duration time.Duration) func() ([]span, time.Duration, error) {
	return func() ([]span, time.Duration, error) {
		coupon, err := d.createOne(ctx, endlessStock)
		if err != nil {
			return nil, 0, err
		}
		var spans []span
		plan := d.plan(d.batches(coupon, d.rig.crowd()), serialTakers, duration)
		plan.Requests = claimsWithinQueue / rangeSize
		plan.Observe = func(reply load.Reply) {
			for serial := range reply.Serials {
				spans = append(spans, span{serial, serial})
			}
		}
		result, err := load.Run(ctx, plan)
		if err != nil {
			return nil, 0, err
		}
		return spans, result.Elapsed, d.awaitRows(ctx, coupon, int64(len(spans)))
	}
}

// batches makes request n an issue-batch for the next rangeSize users.
func (d *deployment) batches(coupon int64, users load.Users) load.Shape {
	path := client.CouponPath(coupon, "/issue-batch")
	return func(dst []byte, n int64) []byte {
		body := append(make([]byte, 0, 40*rangeSize), `{"user_ids":[`...)
		for i := range int64(rangeSize) {
			body = append(users.Append(append(body, '"'), n*rangeSize+i), `",`...)
		}
		body = append(body[:len(body)-1], "]}"...)
		return d.target.Append(dst, load.Request{Method: http.MethodPost, Path: path, Body: body})
	}
}
