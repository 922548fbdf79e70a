package bench

import (
	"context"
	"errors"
)

// stored reads the store's own counters, which is cheap enough to do during a trial.
func (d *deployment) stored(ctx context.Context) (rows int64, err error) {
	err = d.database.DB.GetContext(ctx, &rows, `SELECT COALESCE(SUM(issued_quantity), 0) FROM coupons`)
	return rows, err
}

// commits returns how many transactions have written to MySQL. Unlike Com_commit, this
// counts a statement that commits by itself, and not a transaction that only read.
func (d *deployment) commits(ctx context.Context) (count float64, err error) {
	var name string
	err = d.database.DB.QueryRowContext(ctx, `SHOW GLOBAL STATUS LIKE 'Binlog_cache_use'`).Scan(&name, &count)
	return count, err
}

// withWritersBlocked runs do while nothing can write an issuance. Unlike a pause of
// MySQL, the lock lets reads and the instance's heartbeat through.
func (d *deployment) withWritersBlocked(ctx context.Context, do func() error) error {
	lock, err := d.database.DB.Conn(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if _, err := lock.ExecContext(ctx, `LOCK TABLES issuances READ`); err != nil {
		return err
	}
	err = do()
	_, unlockErr := lock.ExecContext(context.WithoutCancel(ctx), `UNLOCK TABLES`)
	return errors.Join(err, unlockErr)
}

// awaitRows waits until a coupon has that many rows.
func (d *deployment) awaitRows(ctx context.Context, coupon, want int64) error {
	return await(ctx, "the wins to be stored", drainPatience, func() (bool, error) {
		var rows int64
		err := d.database.DB.GetContext(ctx, &rows, `SELECT issued_quantity FROM coupons WHERE id = ?`, coupon)
		return rows >= want, err
	})
}

// awaitStored waits until all coupons together have that many rows.
func (d *deployment) awaitStored(ctx context.Context, want int64) error {
	return await(ctx, "the wins to be stored", drainPatience, func() (bool, error) {
		rows, err := d.stored(ctx)
		return rows >= want, err
	})
}

// awaitEmptyQueue waits until the store, or Kafka, has taken every win from coupond.
func (d *deployment) awaitEmptyQueue(ctx context.Context) error {
	return await(ctx, "the queue to empty", drainPatience, func() (bool, error) {
		depth, err := d.admin.Metric(ctx, "coupond_queue_depth", nil)
		return depth == 0, err
	})
}
