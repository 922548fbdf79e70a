package store

import (
	"context"
	"errors"
)

// ErrBehind means that the store lacks commits that it once had.
var ErrBehind = errors.New("the database is behind what this deployment had committed, so it has been restored, copied or has lost commits; " +
	"stop its instances, and run `coupond adopt --restored` to take it back into service, or `coupond adopt --copy` to make it a deployment of its own")

// Ticks are counters by which a database that has gone backwards gives itself away.
type Ticks struct {
	// Count rises for as long as any instance runs.
	Count int64 `db:"count"`
	// Copied is the highest count that an instance has copied to its Redis.
	Copied int64 `db:"copied"`
	// Restores counts the times that a restored database was adopted.
	Restores int64 `db:"restores"`
}

// Ticks returns the counters.
func (s *Store) Ticks(ctx context.Context) (t Ticks, err error) {
	err = s.heartbeat.GetContext(ctx, &t, `SELECT restores, (SELECT value FROM counters WHERE name = 'ticks') AS count,
		(SELECT value FROM counters WHERE name = 'ticks_copied') AS copied FROM deployment`)
	return t, err
}

// Tick raises the count. It returns [ErrBehind] if that is below atLeast, or below what
// this process has seen, and then leaves it, so that trying again cannot catch up.
func (s *Store) Tick(ctx context.Context, atLeast int64) (Ticks, error) {
	rows, err := execCount(ctx, s.heartbeat, "UPDATE counters SET value = value + 1 WHERE name = 'ticks' AND value >= ?", max(atLeast, s.lastTick.Load()))
	if err != nil {
		return Ticks{}, err
	}
	if rows == 0 {
		return Ticks{}, ErrBehind
	}
	t, err := s.Ticks(ctx)
	if err == nil {
		s.lastTick.Store(t.Count)
	}
	return t, err
}

// NoteCopied records that Redis has a count.
func (s *Store) NoteCopied(ctx context.Context, count int64) error {
	_, err := s.heartbeat.ExecContext(ctx, "UPDATE counters SET value = ? WHERE name = 'ticks_copied' AND value < ?", count, count)
	return err
}
