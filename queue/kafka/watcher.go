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
	// progressTries gets past a stale connection or a change of leader.
	progressTries = 3
)

var errClosed = errors.New("the watcher is closed")

// Watcher tells how far the group has written the topic. It changes nothing in
// Kafka, and is safe for concurrent use.
type Watcher struct {
	cfg        Config
	log        *slog.Logger
	stallAfter time.Duration

	mu     sync.Mutex
	client *client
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
	goal, err := w.readProgress(ctx)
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
		now, err := w.readProgress(ctx)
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
	now, err := w.readProgress(ctx)
	return now.behind(now), err
}

// Close ends the watcher's connections, and fails the calls that are using them.
func (w *Watcher) Close() {
	w.mu.Lock()
	w.closed = true
	cl := w.client
	w.mu.Unlock()
	if cl != nil {
		w.drop(cl)
	}
}

// readProgress reads the group's progress.
func (w *Watcher) readProgress(ctx context.Context) (progress, error) {
	tries := 0
	found, err := pace.Retry(ctx, func() (progress, error) { return w.tryProgress(ctx) }, func(err error) bool {
		tries++
		return tries < progressTries && !errors.Is(err, errSilent) && !errors.Is(err, errClosed)
	})
	if err != nil {
		return nil, w.cfg.explain(err)
	}
	return found, nil
}

func (w *Watcher) tryProgress(ctx context.Context) (progress, error) {
	cl, err := w.currentClient()
	if err != nil {
		return nil, err
	}
	found, err := within(ctx, answerTimeout, cl.progress)
	// Others share the client, so it is not dropped merely because this caller gave up.
	if err != nil && ctx.Err() == nil {
		w.log.Debug("cannot read Kafka's offsets", "topic", w.cfg.Topic, "error", w.cfg.explain(err))
		w.drop(cl)
	}
	return found, err
}

func (w *Watcher) currentClient() (*client, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil, errClosed
	}
	var err error
	if w.client == nil {
		w.client, err = newClient(w.cfg, nil)
	}
	return w.client, err
}

// drop closes cl, unless another caller has done so.
func (w *Watcher) drop(cl *client) {
	w.mu.Lock()
	current := w.client == cl
	if current {
		w.client = nil
	}
	w.mu.Unlock()
	if current {
		cl.close()
	}
}
