package pace

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// logEvery is the least time between two throttled lines with the same message.
const logEvery = 5 * time.Second

// Throttle returns a logger for failures that repeat, such as one for each request
// of an outage. It drops a line if it has just written one with the same message,
// so messages must be constants, with the details in attributes.
func Throttle(log *slog.Logger) *slog.Logger {
	return slog.New(throttle{log.Handler(), &recentLines{writtenAt: map[string]time.Time{}}})
}

type throttle struct {
	slog.Handler
	recent *recentLines
}

func (t throttle) Handle(ctx context.Context, line slog.Record) error {
	if !t.recent.add(line.Message, line.Time) {
		return nil
	}
	return t.Handler.Handle(ctx, line)
}

func (t throttle) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttle{t.Handler.WithAttrs(attrs), t.recent}
}

func (t throttle) WithGroup(name string) slog.Handler {
	return throttle{t.Handler.WithGroup(name), t.recent}
}

type recentLines struct {
	mu        sync.Mutex
	writtenAt map[string]time.Time
}

// add records a message, and returns false if it is too soon to write it again.
func (r *recentLines) add(message string, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.writtenAt[message]) < logEvery {
		return false
	}
	r.writtenAt[message] = now
	return true
}
