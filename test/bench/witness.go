package bench

import (
	"context"
	"sync/atomic"

	"coupond/test/load"
)

// win is an issuance as a client was shown it, or as a row has it.
type win struct {
	coupon, serial int64
	user           string
}

// witness remembers every win that a deployment showed, to hold it against the rows.
type witness struct {
	count atomic.Int64
	runs  []*witnessedRun
	// granted counts, by coupon, the holders that were put there beforehand.
	granted map[int64]int64
}

// witnessedRun keeps numbers only, so that recording costs the generator next to nothing.
type witnessedRun struct {
	users   load.Users
	coupons []int64
	wins    []struct{ request, serial int64 }
}

// observe returns the observer for one run of Claims(users, coupons...).
func (w *witness) observe(users load.Users, coupons []int64) func(load.Reply) {
	run := &witnessedRun{users: users, coupons: coupons}
	w.runs = append(w.runs, run)
	return func(reply load.Reply) {
		if reply.Outcome == load.OK {
			run.wins = append(run.wins, struct{ request, serial int64 }{reply.Request, reply.Serial()})
			w.count.Add(1)
		}
	}
}

// verdict is how the wins and the rows disagree with the promises.
type verdict struct {
	oversold int64 // issuances, shown or stored, beyond their coupon's total
	unstored int64 // shown wins with no row of that user and serial
}

func (w *witness) judge(totals map[int64]int64, rows []win) verdict {
	unstored := make(map[win]bool, w.count.Load())
	shown, stored := map[int64]int64{}, map[int64]int64{}
	for _, run := range w.runs {
		for _, won := range run.wins {
			coupon := run.coupons[won.request%int64(len(run.coupons))]
			unstored[win{coupon, won.serial, run.users.ID(won.request)}] = true
			shown[coupon]++
		}
	}
	for _, row := range rows {
		delete(unstored, row)
		stored[row.coupon]++
	}
	v := verdict{unstored: int64(len(unstored))}
	for coupon, total := range totals {
		v.oversold += max(shown[coupon]+w.granted[coupon], stored[coupon], total) - total
	}
	return v
}

// verify reads every row. The store's counters play no part.
func (d *deployment) verify(ctx context.Context, w *witness) (verdict, error) {
	var coupons []struct{ ID, Total int64 }
	if err := d.database.DB.SelectContext(ctx, &coupons, `SELECT id, total_quantity AS total FROM coupons`); err != nil {
		return verdict{}, err
	}
	totals := map[int64]int64{}
	for _, coupon := range coupons {
		totals[coupon.ID] = coupon.Total
	}
	result, err := d.database.DB.QueryContext(ctx, `SELECT coupon_id, serial, user_id FROM issuances`)
	if err != nil {
		return verdict{}, err
	}
	defer result.Close()
	var rows []win
	for result.Next() {
		var row win
		if err := result.Scan(&row.coupon, &row.serial, &row.user); err != nil {
			return verdict{}, err
		}
		rows = append(rows, row)
	}
	return w.judge(totals, rows), result.Err()
}
