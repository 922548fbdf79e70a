package recovery

import (
	"log/slog"
	"sync"
	"time"

	"coupond/issuance"
)

// In each logPeriod, the first loggedRecoveries get a line each, and the rest share one.
const (
	loggedRecoveries = 10
	logPeriod        = 5 * time.Second
)

// recoveryLog tells of recoveries, without a line for each of thousands.
type recoveryLog struct {
	log *slog.Logger

	mu sync.Mutex
	// count is of the recoveries in this period.
	count int
}

func (l *recoveryLog) add(c *issuance.Coupon, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count++
	if l.count <= loggedRecoveries {
		l.log.Info("recovered a gate", "coupon", c.ID, "epoch", c.Epoch, "took", took.String())
	}
}

func (l *recoveryLog) endPeriod() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.count > loggedRecoveries {
		l.log.Info("recovered more gates", "gates", l.count-loggedRecoveries)
	}
	l.count = 0
}
