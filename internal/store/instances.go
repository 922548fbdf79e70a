package store

import (
	"context"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"coupond/issuance"
)

// Instance is a heartbeat row.
type Instance struct {
	ID string
	// Seen is the revision that the instance has read up to.
	Seen int64
	// Settled says that every gate call which the instance began before reading this
	// revision has ended, and that its winners have been handed on.
	Settled int64
	// Silent is the time since its last beat, on the store's clock.
	Silent time.Duration
	// Beats counts its beats.
	Beats int64
}

// Topic is a Kafka topic that may hold issuances without rows.
type Topic struct {
	Name, Group string
	Brokers     []string
	// Joins counts the times that an instance has begun to use it.
	Joins int64
}

// Beat renews an instance's row, and reports whether there was one.
func (s *Store) Beat(ctx context.Context, i Instance) (bool, error) {
	rows, err := execCount(ctx, s.heartbeat, "UPDATE instances SET beats = beats + 1, beat_millis = "+s.nowMillis+
		", seen = ?, settled = ? WHERE id = ?", i.Seen, i.Settled, i.ID)
	return rows > 0, err
}

// Join adds an instance's row, and records the topic that it produces to, if any.
func (s *Store) Join(ctx context.Context, i Instance, topic *Topic) error {
	return s.transact(ctx, s.heartbeat, func(tx *sqlx.Tx) error {
		var name, group issuance.Text
		if topic != nil {
			name, group = issuance.Text(topic.Name), issuance.Text(topic.Group)
			if err := useTopic(ctx, tx, topic); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO instances (id, beats, beat_millis, seen, settled, topic, topic_group) VALUES (?, 0, "+
			s.nowMillis+", ?, ?, ?, ?)", i.ID, i.Seen, i.Settled, name, group)
		return err
	})
}

func useTopic(ctx context.Context, tx *sqlx.Tx, t *Topic) error {
	args := []any{strings.Join(t.Brokers, ","), t.Name, t.Group}
	rows, err := execCount(ctx, tx, "UPDATE topics SET joins = joins + 1, brokers = ? WHERE name = ? AND consumer_group = ?", args...)
	if err == nil && rows == 0 {
		_, err = tx.ExecContext(ctx, "INSERT INTO topics (joins, brokers, name, consumer_group) VALUES (1, ?, ?, ?)", args...)
	}
	return err
}

// Leave deletes an instance's row.
func (s *Store) Leave(ctx context.Context, id string) error {
	_, err := s.heartbeat.ExecContext(ctx, "DELETE FROM instances WHERE id = ?", id)
	return err
}

// Evict deletes an instance's row unless it has beaten since it was read, and
// reports whether it did.
func (s *Store) Evict(ctx context.Context, i Instance) (bool, error) {
	rows, err := execCount(ctx, s.changes, "DELETE FROM instances WHERE id = ? AND beats = ?", i.ID, i.Beats)
	return rows > 0, err
}

// Instances returns every heartbeat row.
func (s *Store) Instances(ctx context.Context) ([]Instance, error) {
	var instances []Instance
	err := s.reads.SelectContext(ctx, &instances, "SELECT id, seen, settled, beats, ("+s.nowMillis+" - beat_millis) * 1000000 AS silent FROM instances")
	return instances, err
}

// Topics returns the recorded topics.
func (s *Store) Topics(ctx context.Context) ([]Topic, error) { return s.queryTopics(ctx, "") }

// UnusedTopics returns the recorded topics that no instance produces to.
func (s *Store) UnusedTopics(ctx context.Context) ([]Topic, error) {
	return s.queryTopics(ctx, " WHERE NOT EXISTS (SELECT 1 FROM instances WHERE topic = topics.name AND topic_group = topics.consumer_group)")
}

func (s *Store) queryTopics(ctx context.Context, where string) ([]Topic, error) {
	var rows []struct {
		Name, Brokers string
		Group         string `db:"consumer_group"`
		Joins         int64
	}
	err := s.reads.SelectContext(ctx, &rows, "SELECT name, consumer_group, brokers, joins FROM topics"+where)
	topics := make([]Topic, len(rows))
	for i, row := range rows {
		topics[i] = Topic{Name: row.Name, Group: row.Group, Brokers: strings.Split(row.Brokers, ","), Joins: row.Joins}
	}
	return topics, err
}

// ForgetTopic deletes a topic's record, unless an instance has joined it since it
// was read.
func (s *Store) ForgetTopic(ctx context.Context, t Topic) error {
	_, err := s.changes.ExecContext(ctx, "DELETE FROM topics WHERE name = ? AND consumer_group = ? AND joins = ?", t.Name, t.Group, t.Joins)
	return err
}
