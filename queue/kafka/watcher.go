package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"coupond/internal/pace"
)

const (
	// stallTimeout outlasts the rebalance that follows a writer's death.
	stallTimeout = 15 * time.Second
	// surveyTries gets past a stale connection or a change of leader.
	surveyTries = 3
)

var errClosed = errors.New("the watcher is closed")

// Watcher tells how far the group has written the topic. It changes nothing in
// Kafka, and is safe for concurrent use.
type Watcher struct {
	cfg        Config
	log        *slog.Logger
	stallAfter time.Duration

	mu     sync.Mutex
	link   *link
	closed bool
}

// NewWatcher returns a watcher that connects when it is first used.
func NewWatcher(cfg Config, log *slog.Logger) *Watcher {
	return &Watcher{cfg: cfg, log: log, stallAfter: stallTimeout}
}

// AwaitWritten returns nil once the group has committed every message that the topic
// held when it was called. Messages that are gone, or whose topic is, count as
// written, because no writer will read them. It fails if Kafka cannot be reached or
// the group makes no progress for 15 seconds.
func (w *Watcher) AwaitWritten(ctx context.Context) error {
	goal, err := w.survey(ctx)
	if err != nil {
		return err
	}
	left, movedAt := goal.behind(goal), time.Now()
	for left > 0 {
		if time.Since(movedAt) > w.stallAfter {
			return fmt.Errorf("kafka group %s has made no progress for %s with %d messages of topic %s left: is a writer running?",
				w.cfg.Group, w.stallAfter, left, w.cfg.Topic)
		}
		if err := pace.Sleep(ctx, commitInterval); err != nil {
			return err
		}
		now, err := w.survey(ctx)
		if err != nil {
			return err
		}
		if now.behind(goal) < left {
			movedAt = time.Now()
		}
		left = now.behind(goal)
	}
	return nil
}

// Lag returns how many messages the group has yet to commit.
func (w *Watcher) Lag(ctx context.Context) (int64, error) {
	now, err := w.survey(ctx)
	return now.behind(now), err
}

// Close ends the watcher's connections, and fails the calls that are using them.
func (w *Watcher) Close() {
	w.mu.Lock()
	w.closed = true
	l := w.link
	w.mu.Unlock()
	if l != nil {
		w.drop(l)
	}
}

// survey reads the group's progress.
func (w *Watcher) survey(ctx context.Context) (progress, error) {
	tries := 0
	found, err := pace.Retry(ctx, func() (progress, error) { return w.trySurvey(ctx) }, func(err error) bool {
		tries++
		return tries < surveyTries && !errors.Is(err, errSilent) && !errors.Is(err, errClosed)
	})
	if err != nil {
		return nil, w.cfg.explain(err)
	}
	return found, nil
}

func (w *Watcher) trySurvey(ctx context.Context) (progress, error) {
	l, err := w.currentLink()
	if err != nil {
		return nil, err
	}
	found, err := within(ctx, answerTimeout, l.progress)
	// Others share the link, so it is not dropped merely because this caller gave up.
	if err != nil && ctx.Err() == nil {
		w.log.Debug("cannot read Kafka's offsets", "topic", w.cfg.Topic, "error", w.cfg.explain(err))
		w.drop(l)
	}
	return found, err
}

func (w *Watcher) currentLink() (*link, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil, errClosed
	}
	var err error
	if w.link == nil {
		w.link, err = newLink(w.cfg, nil)
	}
	return w.link, err
}

// drop closes l, unless another caller has done so.
func (w *Watcher) drop(l *link) {
	w.mu.Lock()
	current := w.link == l
	if current {
		w.link = nil
	}
	w.mu.Unlock()
	if current {
		l.close()
	}
}
