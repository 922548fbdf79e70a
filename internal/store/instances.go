package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"

	"coupond/internal/pace"
	"coupond/issuance"
)

// Instance is a heartbeat row.
type Instance struct {
	ID string
	// Seen is the revision that the instance has read up to.
	Seen int64
	// Settled says that, for each change up to this revision, the instance's earlier gate
	// calls on the changed coupon have ended, and their winners have been handed on.
	Settled int64
	// Silent is the time since its last beat, on the store's clock.
	Silent time.Duration
	// Beats counts its beats.
	Beats int64
	// Durability is the level at which it shows wins.
	Durability string
	// MarkedRevision is 0 while the instance is a member. Once it has been evicted, or has
	// ended without draining, its row is a mark, and this is the revision that made it one.
	MarkedRevision int64 `db:"marked_revision"`
	// Excused says that an operator has accepted whatever was lost with a marked instance.
	Excused bool
}

// IsMark reports whether the row stands for an instance that may have taken wins with it.
func (i Instance) IsMark() bool { return i.MarkedRevision > 0 }

// errInstancesRun refuses work that needs the database to itself.
var errInstancesRun = errors.New("an instance is running on this database; stop them all first")

// Topic is a Kafka topic that may hold issuances without rows.
type Topic struct {
	Name, Group string
	Brokers     []string
	// Joins counts the times that an instance has begun to use it.
	Joins int64
}

// Beat renews an instance's row, and reports whether it is a member.
func (s *Store) Beat(ctx context.Context, i Instance) (bool, error) {
	rows, err := execCount(ctx, s.heartbeat, "UPDATE instances SET beats = beats + 1, beat_millis = "+s.nowMillis+
		", seen = ?, settled = ? WHERE id = ? AND marked_revision = 0", i.Seen, i.Settled, i.ID)
	return rows > 0, err
}

// Join adds an instance's row, and records the topic that it produces to, if any. The
// row takes the place of the instance's own mark: it still has its wins after all.
func (s *Store) Join(ctx context.Context, i Instance, topic *Topic) error {
	return s.transact(ctx, s.heartbeat, func(tx *sqlx.Tx) error {
		var name, group issuance.Text
		if topic != nil {
			name, group = issuance.Text(topic.Name), issuance.Text(topic.Group)
			if err := useTopic(ctx, tx, topic); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, "REPLACE INTO instances (id, beats, beat_millis, seen, settled, durability, topic, topic_group) VALUES (?, 0, "+
			s.nowMillis+", ?, ?, ?, ?, ?)", i.ID, i.Seen, i.Settled, i.Durability, name, group)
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

// Leave deletes the row of an instance that has handed on all of its wins.
func (s *Store) Leave(ctx context.Context, id string) error {
	_, err := s.heartbeat.ExecContext(ctx, "DELETE FROM instances WHERE id = ?", id)
	return err
}

// Evict turns an instance's row into a mark, unless it has beaten since it was read, and
// reports whether it did.
func (s *Store) Evict(ctx context.Context, i Instance) (bool, error) {
	return s.mark(ctx, "id = ? AND beats = ?", i.ID, i.Beats)
}

// Abandon turns into a mark the row of an instance that is ending with wins in its queue.
func (s *Store) Abandon(ctx context.Context, id string) error {
	_, err := s.mark(ctx, "id = ?", id)
	return err
}

func (s *Store) mark(ctx context.Context, where string, args ...any) (marked bool, err error) {
	err = s.transact(ctx, s.heartbeat, func(tx *sqlx.Tx) error {
		revision, err := s.nextRevision(ctx, tx)
		if err != nil {
			return err
		}
		rows, err := execCount(ctx, tx, "UPDATE instances SET marked_revision = "+digits(revision)+" WHERE marked_revision = 0 AND "+where, args...)
		marked = rows > 0
		return err
	})
	return marked, err
}

// ClearMarks deletes the marks that were made by a revision.
func (s *Store) ClearMarks(ctx context.Context, revision int64) error {
	_, err := s.changes.ExecContext(ctx, "DELETE FROM instances WHERE marked_revision BETWEEN 1 AND ?", revision)
	return err
}

// requireNoInstances watches the heartbeats for a moment. Their age would not do, since
// a backup or a copy has them too. It works on every version of the schema.
func requireNoInstances(ctx context.Context, db *sqlx.DB) error {
	type pulse struct{ Instances, Beats int64 }
	read := func() (p pulse, err error) {
		err = db.GetContext(ctx, &p, "SELECT COUNT(*) AS instances, COALESCE(SUM(beats), 0) AS beats FROM instances")
		return p, err
	}
	before, err := read()
	if err != nil || before.Instances == 0 {
		return err
	}
	if err := pace.Sleep(ctx, 3*issuance.BeatEvery); err != nil {
		return err
	}
	after, err := read()
	if err == nil && after.Instances > 0 && after != before {
		return errInstancesRun
	}
	return err
}

// Instances returns every heartbeat row, marks included.
func (s *Store) Instances(ctx context.Context) (instances []Instance, _ error) {
	err := s.execAll(ctx, s.reads, s.readInstances("", &instances))
	return instances, err
}

func (s *Store) readInstances(where string, into *[]Instance) statement {
	return statement{
		text: "SELECT id, seen, settled, beats, durability, marked_revision, excused, (" + s.nowMillis + " - beat_millis) * 1000000 AS silent FROM instances" + where,
		scan: intoStruct(func(i Instance) { *into = append(*into, i) }),
	}
}

// TopicList is every topic that may hold issuances without rows.
type TopicList struct {
	Recorded []Topic
	// Forgotten has the mark that stands for abandoned topics, if there is one.
	Forgotten []Instance
}

// Topics reads the mark last, since a topic that is missing from the records has left it by then.
func (s *Store) Topics(ctx context.Context) (list TopicList, _ error) {
	err := s.execAll(ctx, s.reads, readTopics("", &list.Recorded), s.readInstances(" WHERE id = '"+ForgottenTopic+"'", &list.Forgotten))
	return list, err
}

// UnusedTopics returns the recorded topics that no instance produces to.
func (s *Store) UnusedTopics(ctx context.Context) (topics []Topic, _ error) {
	const unused = " WHERE NOT EXISTS (SELECT 1 FROM instances WHERE marked_revision = 0 AND topic = topics.name AND topic_group = topics.consumer_group)"
	err := s.execAll(ctx, s.reads, readTopics(unused, &topics))
	return topics, err
}

func readTopics(where string, into *[]Topic) statement {
	type row struct {
		Name, Brokers string
		Group         string `db:"consumer_group"`
		Joins         int64
	}
	return statement{
		text: "SELECT name, consumer_group, brokers, joins FROM topics" + where,
		scan: intoStruct(func(r row) {
			*into = append(*into, Topic{Name: r.Name, Group: r.Group, Brokers: strings.Split(r.Brokers, ","), Joins: r.Joins})
		}),
	}
}

// ForgottenTopic is the ID of the mark that [Store.AbandonTopic] leaves.
const ForgottenTopic = "forgotten topic"

// AbandonTopic is [Store.ForgetTopic] for a topic that may still hold wins. Like an
// instance that ends with wins in its queue, it leaves a mark.
func (s *Store) AbandonTopic(ctx context.Context, t Topic) error {
	if err := s.Join(ctx, Instance{ID: ForgottenTopic}, nil); err != nil {
		return err
	}
	if err := s.Abandon(ctx, ForgottenTopic); err != nil {
		return err
	}
	return s.ForgetTopic(ctx, t)
}

// ForgetTopic deletes a topic's record, unless an instance has joined it since it
// was read.
func (s *Store) ForgetTopic(ctx context.Context, t Topic) error {
	_, err := s.changes.ExecContext(ctx, "DELETE FROM topics WHERE name = ? AND consumer_group = ? AND joins = ?", t.Name, t.Group, t.Joins)
	return err
}
