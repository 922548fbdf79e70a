package chaos

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

// What is read from Redis here only times the faults. The verdict never sees it.

func (d *drop) ctx() context.Context { return d.t.Context() }

func (d *drop) must(err error) {
	d.t.Helper()
	require.NoError(d.t, err)
}

func (d *drop) findKeys() (prefix string) {
	var uid string
	d.must(d.database.DB.GetContext(d.ctx(), &uid, "SELECT uid FROM coupons WHERE id = ?", d.coupon))
	for _, node := range d.redisNodes() {
		keys, err := node.Client().Keys(d.ctx(), fmt.Sprintf("coupond:*:%d:%s:state", d.coupon, uid)).Result()
		d.must(err)
		if len(keys) > 0 {
			prefix = strings.TrimSuffix(keys[0], "state")
		}
	}
	require.NotEmpty(d.t, prefix, "no Redis has the gate")
	return prefix
}

// primary returns the server that has the gate.
func (d *drop) primary() *testbed.Redis {
	primary, err := d.primaryOf(d.ctx(), d.keys)
	d.must(err)
	return primary
}

// gateCount returns how many holders the gate has.
func (d *drop) gateCount() int64 {
	count, err := d.primary().Client().HLen(d.ctx(), d.keys+"holders").Result()
	d.must(err)
	return count
}

// drain waits until all that the ledger holds now has left it.
func (d *drop) drain() {
	upTo := "+"
	d.await("the ledger to drain", func() bool {
		left, err := d.primary().Client().XRevRangeN(d.ctx(), d.keys+"ledger", upTo, "-", 1).Result()
		if len(left) > 0 {
			upTo = left[0].ID
		}
		return err == nil && len(left) == 0
	})
}

// stored returns the coupon's counts.
func (d *drop) stored() (s Store) {
	d.await("the store to answer", func() bool {
		const query = "SELECT total_quantity, issued_quantity FROM coupons WHERE id = ?"
		return d.database.DB.QueryRowContext(d.ctx(), query, d.coupon).Scan(&s.Total, &s.Counter) == nil
	})
	return s
}

func (d *drop) storedWithRows() Store {
	s := d.stored()
	var rows []struct {
		User     string    `db:"user_id"`
		Serial   int64     `db:"serial"`
		IssuedAt time.Time `db:"issued_at"`
	}
	d.must(d.database.DB.SelectContext(d.ctx(), &rows, "SELECT user_id, serial, issued_at FROM issuances WHERE coupon_id = ?", d.coupon))
	for _, row := range rows {
		s.Rows = append(s.Rows, Issuance{row.User, row.Serial, row.IssuedAt.UnixMilli()})
	}
	return s
}
