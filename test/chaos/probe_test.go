package chaos

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

// What is read from Redis here only times the faults. The verdict never sees it.

const (
	selectCoupons = `SELECT id AS coupon, total_quantity AS total, coupon_key AS 'key', paused, access = 'backend' AS hidden,
		archived, issued_quantity AS counter FROM coupons`
	selectHold = "SELECT COALESCE(hold_reason, '') FROM deployment"
)

func (d *drop) ctx() context.Context { return d.t.Context() }

func (d *drop) must(err error) {
	d.t.Helper()
	require.NoError(d.t, err)
}

func (d *drop) findKeys(c *coupon) (prefix string) {
	var uid string
	d.must(d.database.DB.GetContext(d.ctx(), &uid, "SELECT uid FROM coupons WHERE id = ?", c.id))
	for _, node := range d.redisNodes() {
		keys, err := node.Client().Keys(d.ctx(), fmt.Sprintf("coupond:*:%d:%s:state", c.id, uid)).Result()
		d.must(err)
		if len(keys) > 0 {
			prefix = strings.TrimSuffix(keys[0], "state")
		}
	}
	require.NotEmpty(d.t, prefix, "no Redis has the gate")
	return prefix
}

// primary returns the server that has the main coupon's gate.
func (d *drop) primary() *testbed.Redis { return d.primaryFor(d.main) }

func (d *drop) primaryFor(c *coupon) *testbed.Redis {
	primary, err := d.primaryOf(d.ctx(), c.keys)
	d.must(err)
	return primary
}

// gateCount returns how many holders the main coupon's gate has.
func (d *drop) gateCount() int64 {
	count, err := d.primary().Client().HLen(d.ctx(), d.main.keys+"holders").Result()
	d.must(err)
	return count
}

// drain waits until all that the ledgers hold now has left them.
func (d *drop) drain() {
	upTo := map[*coupon]string{d.main: "+", d.scarce: "+", d.bulk: "+"}
	d.await("the ledgers to drain", func() bool {
		for c := range upTo {
			left, err := d.primaryFor(c).Client().XRevRangeN(d.ctx(), c.keys+"ledger", upTo[c], "-", 1).Result()
			if len(left) > 0 {
				upTo[c] = left[0].ID
			} else if err == nil {
				delete(upTo, c)
			}
		}
		return len(upTo) == 0
	})
}

// awaitNoMark waits until no instance that an earlier fault struck is still unaccounted
// for. A loss of data before then would be the second of two faults at once.
func (d *drop) awaitNoMark() {
	defer d.lull.Store(false)
	d.await("the marks to go", func() bool {
		var rows struct{ Total, Marked int }
		d.get(&rows, "SELECT COUNT(*) AS total, COUNT(NULLIF(marked_revision, 0)) AS marked FROM instances")
		gone := rows.Total == len(d.fleet) && rows.Marked == 0
		if !gone {
			d.lull.Store(true)
			time.Sleep(5 * pollEvery)
		}
		return gone
	})
}

// get reads one row, and waits out a store that is just coming back.
func (d *drop) get(into any, query string) {
	d.await("the store to answer "+query, func() bool { return d.database.DB.GetContext(d.ctx(), into, query) == nil })
}

func (d *drop) stored(c *coupon) (row StoredCoupon) {
	d.get(&row, fmt.Sprint(selectCoupons, " WHERE id = ", c.id))
	return row
}

// holdReason returns "" unless the deployment is on hold.
func (d *drop) holdReason() (reason string) {
	d.get(&reason, selectHold)
	return reason
}

// readStore reads one snapshot, since on hold a row may yet arrive.
func (d *drop) readStore() (s Store) {
	tx, err := d.database.DB.BeginTxx(d.ctx(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	d.must(err)
	defer func() { d.must(tx.Rollback()) }()
	var rows []struct {
		Holding
		At time.Time
	}
	d.must(tx.GetContext(d.ctx(), &s.Hold, selectHold))
	d.must(tx.SelectContext(d.ctx(), &s.Coupons, selectCoupons))
	d.must(tx.SelectContext(d.ctx(), &s.Parked, "SELECT DISTINCT coupon_id FROM dead_letters WHERE coupon_id IS NOT NULL"))
	d.must(tx.SelectContext(d.ctx(), &rows, `SELECT coupon_id AS coupon, user_id AS user, serial, issued_at AS at, status,
		COALESCE(order_id, '') AS 'order' FROM issuances`))
	for _, row := range rows {
		row.IssuedAt = row.At.UnixMilli()
		s.Rows = append(s.Rows, row.Holding)
	}
	return s
}
