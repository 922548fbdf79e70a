package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"coupond/test/testbed"
)

const sweptMetric = "coupond_swept_issuances_total"

// tally is what a drop of the stack's only coupon left behind.
type tally struct {
	Stock, Counter, Written, Users, First, Last, Parked, Swept int
}

const tallyQuery = `
SELECT (SELECT total_quantity FROM coupons) AS stock, (SELECT issued_quantity FROM coupons) AS counter,
       COUNT(*) AS written, COUNT(DISTINCT user_id) AS users,
       COALESCE(MIN(serial), 0) AS first, COALESCE(MAX(serial), 0) AS last,
       (SELECT COUNT(*) FROM dead_letters) AS parked
FROM issuances`

// verdict wants exactly the stock. Serials are the primary key, so N rows from
// 1 to N have no gap.
func (t tally) verdict() error {
	n := t.Stock
	if want := (tally{Stock: n, Counter: n, Written: n, Users: n, First: 1, Last: n}); t != want {
		return fmt.Errorf("the drop left %+v, not %+v", t, want)
	}
	return nil
}

func (s *stack) check(ctx context.Context) error {
	if err := testbed.Await(ctx, s.drained); err != nil {
		return fmt.Errorf("wait for the rows: %w", err)
	}
	var t tally
	err := s.database.DB.GetContext(ctx, &t, tallyQuery)
	if err != nil {
		return fmt.Errorf("count the rows: %w", err)
	}
	if t.Swept, err = s.swept(ctx); err != nil {
		return fmt.Errorf("read %s: %w", sweptMetric, err)
	}
	if err := t.verdict(); err != nil {
		return err
	}
	fmt.Printf("OK: %d rows for %d users, serials %d to %d, nothing parked, sweeper idle\n", t.Written, t.Users, t.First, t.Last)
	return nil
}

// drained returns nil once the store has confirmed every win.
func (s *stack) drained(ctx context.Context) error {
	ledgers, err := s.redis.Client().Keys(ctx, "coupond:*:ledger").Result()
	if err != nil {
		return err
	}
	for _, ledger := range ledgers {
		entries, err := s.redis.Client().XLen(ctx, ledger).Result()
		if err != nil {
			return err
		}
		if entries > 0 {
			return fmt.Errorf("the ledger holds %d entries", entries)
		}
	}
	return nil
}

func (s *stack) swept(ctx context.Context) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.coupond.URL+"/metrics", http.NoBody)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+testbed.APIKey)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, errors.New(response.Status)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return 0, err
	}
	series := families[sweptMetric].GetMetric()
	if len(series) != 1 {
		return 0, fmt.Errorf("it has %d series, not one", len(series))
	}
	return int(series[0].GetCounter().GetValue()), nil
}
