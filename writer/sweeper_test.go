package writer

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/gate"
	"coupond/issuance"
)

func storeIsUp() time.Duration { return time.Hour }

// survey is one round of the sweeper, as if the gate's clock were later by some time.
func (r *rig) survey(s *Sweeper, later time.Duration) {
	backlogs, err := r.gate.Backlogs(r.Context(), func(int64) *issuance.Coupon { return r.coupon })
	require.NoError(r, err)
	for i := range backlogs {
		backlogs[i].Now = issuance.At(backlogs[i].Now.Time().Add(later))
	}
	for _, b := range s.trackStalled(backlogs) {
		s.sweep(r.Context(), b)
	}
}

func TestTheSweeperWritesWhatHasStoodStill(t *testing.T) {
	r := newRig(t)
	s := NewSweeper(r.writer, storeIsUp)
	var orphans int64
	for call := range 10 {
		users := make([]string, issuance.MaxBatch)
		for i := range users {
			users[i] = fmt.Sprint(call, "-", i)
		}
		orphans += int64(r.win(users...).Size())
	}
	r.write(r.win("came by a queue"))
	r.survey(s, 0)
	require.Zero(t, r.swept.Load())

	r.win("won meanwhile")
	r.survey(s, issuance.SweepAfter)
	assert.Equal(t, orphans, r.swept.Load())
	assert.Equal(t, orphans+1, r.rows())
	r.awaitBacklog(1)
}

func TestTheSweeperLeavesAnOlderEpochToRecovery(t *testing.T) {
	r := newRig(t)
	s := NewSweeper(r.writer, storeIsUp)
	r.win("a")
	_, err := r.store.RaiseEpoch(t.Context(), r.coupon.ID, 0)
	require.NoError(t, err)
	r.survey(s, 0)
	r.survey(s, issuance.SweepAfter)
	assert.Zero(t, r.rows())
}

func TestWhichBacklogsHaveStalled(t *testing.T) {
	const later = issuance.Instant(issuance.SweepAfter / time.Millisecond)
	// head is a coupon's backlog whose oldest entry has a serial, and was won at that time.
	head := func(id, serial int64, now issuance.Instant) gate.Backlog {
		info := gate.Info{Now: now, OldestSerial: serial, OldestAt: issuance.Instant(serial)}
		return gate.Backlog{Coupon: &issuance.Coupon{ID: id}, Info: info}
	}
	for name, c := range map[string]struct {
		second   []gate.Backlog
		storeFor time.Duration
		stalled  []int64
	}{
		"both":                              {[]gate.Backlog{head(1, 10, later), head(2, 50, later)}, time.Hour, []int64{1, 2}},
		"the oldest, while the other moves": {[]gate.Backlog{head(1, 10, later), head(2, 51, later)}, time.Hour, []int64{1}},
		"none while older entries move":     {[]gate.Backlog{head(1, 11, later), head(2, 50, later)}, time.Hour, nil},
		"one that the queues have passed":   {[]gate.Backlog{head(1, 60, later), head(2, 50, later)}, time.Hour, []int64{2}},
		"none too early":                    {[]gate.Backlog{head(1, 10, later-1)}, time.Hour, nil},
		"none just after an outage":         {[]gate.Backlog{head(1, 10, later)}, time.Second, nil},
	} {
		s := NewSweeper(nil, func() time.Duration { return c.storeFor })
		require.Empty(t, s.trackStalled([]gate.Backlog{head(1, 10, 0), head(2, 50, 0)}))
		var ids []int64
		for _, b := range s.trackStalled(c.second) {
			ids = append(ids, b.Coupon.ID)
		}
		assert.Equal(t, c.stalled, ids, name)
	}
}
