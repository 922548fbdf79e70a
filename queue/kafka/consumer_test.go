package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/issuance"
)

func TestAWriterThatStopsBetweenCommitAndOffsetGetsTheEntryAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.produce()
	stop := r.consume(writerFunc(func(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
		_, _ = r.store.Write(ctx, entries)
		<-ctx.Done()
		return nil, ctx.Err()
	}))
	r.put(1, 3)
	r.eventually(func() bool { return len(r.store.written()) == 1 })
	stop()
	require.EqualValues(t, 1, r.lag())

	r.consume(r.store)
	r.requireWritten()
	assert.Equal(t, map[int64]int{1: 2}, r.store.written())
}

func TestALaterWriteDoesNotMarkPastAnEarlierOne(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cfg.Partitions = 1
	r.produce()
	var held atomic.Bool
	stop := r.consume(writerFunc(func(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
		if held.CompareAndSwap(false, true) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return r.store.Write(ctx, entries)
	}))
	r.put(1, 1)
	r.eventually(held.Load)
	r.put(1, 1)
	r.eventually(func() bool { return len(r.store.written()) == 1 })
	stop()
	assert.EqualValues(t, 2, r.lag())
}

func TestAFailedWriteIsRepeated(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.produce()
	var failed atomic.Bool
	r.consume(writerFunc(func(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
		if failed.CompareAndSwap(false, true) {
			return nil, errors.New("the store broke its contract")
		}
		return r.store.Write(ctx, entries)
	}))
	r.put(30, 200)
	r.requireWritten()
}

func TestWritesStayWithinTheirNumberWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.produce()
	r.put(100, issuance.MaxBatch)
	r.requireAcked()
	var calls atomic.Int64
	up := make(chan struct{})
	r.consume(writerFunc(func(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
		calls.Add(1)
		select {
		case <-up:
			return r.store.Write(ctx, entries)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}))
	r.eventually(func() bool { return calls.Load() >= testWriters })
	assert.Never(t, func() bool { return calls.Load() > testWriters }, while, tick)
	close(up)
	r.requireWritten()
}

func TestOffsetsAreCommittedOnTheWayOut(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.produce()
	var writing atomic.Bool
	stop := r.consume(writerFunc(func(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
		writing.Store(true)
		<-ctx.Done()
		return r.store.Write(ctx, entries)
	}))
	r.put(1, 1)
	r.eventually(writing.Load)
	stop()
	assert.Zero(t, r.lag())
}

func TestWritersJoinAndLeave(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.produce()
	// join keeps entries flowing until the new writer has had some of them.
	join := func() (stop func()) {
		var wrote atomic.Bool
		stop = r.consume(writerFunc(func(ctx context.Context, entries []*issuance.Entry) ([]issuance.WriteResult, error) {
			wrote.Store(true)
			return r.store.Write(ctx, entries)
		}))
		r.eventually(func() bool {
			r.put(3, 2)
			return wrote.Load()
		})
		return stop
	}
	first, second := join(), join()
	first()
	join()
	second()
	r.put(30, issuance.MaxBatch)
	r.requireWritten()
}

func TestASilentWritersPartitionsMoveOn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.produce()
	proxy := shared.Proxies[1]
	doomed := &rig{t: t, cfg: r.cfg, log: r.log, store: r.store}
	doomed.cfg.Brokers = []string{proxy.Addr}
	doomed.consume(r.store)
	r.put(1, 1)
	r.requireWritten()

	proxy.Sever()
	defer func() { assert.NoError(t, proxy.Heal()) }()
	r.put(12, issuance.MaxBatch)
	r.consume(r.store)
	r.requireWritten()
}

func TestAGroupThatLosesItsPlaceStartsOver(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(r *rig){
		"rewound to offset 0":  func(r *rig) { r.setOffset(0, 0) },
		"beyond the log's end": func(r *rig) { r.setOffset(0, 1000) },
		"deleted": func(r *rig) {
			_, admin := r.admin()
			require.NoError(r.t, admin.DeleteConsumerGroup(r.cfg.Group))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.cfg.Partitions = 1
			r.produce()
			stop := r.consume(r.store)
			r.put(20, 2)
			r.requireWritten()
			stop()

			lose(r)
			require.EqualValues(t, 20, r.lag())
			r.consume(r.store)
			r.requireWritten()
			for serial, times := range r.store.written() {
				assert.GreaterOrEqual(t, times, 2, "serial %d", serial)
			}
		})
	}
}

func TestBadMessagesAreParkedAndTheirNeighboursWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	good := func(n int) []byte { return Encode(r.cfg.Deployment, entry(n, 2)) }
	foreign := Encode("staging", entry(9, 2))
	r.inject(1, good(0), []byte("hello"), good(1), foreign, nil, good(2), []byte("\xff"))
	r.consume(r.store)
	require.NoError(t, r.watcher().AwaitWritten(t.Context()))

	assert.Equal(t, map[int64]int{1: 1, 513: 1, 1025: 1}, r.store.written())
	parked := r.store.parked()
	assert.Len(t, parked, 4)
	for offset, want := range map[int]letter{
		1: {"hello", "JSON"}, 3: {string(foreign), `deployment "staging"`}, 4: {"", "JSON"}, 6: {"\xff", "UTF-8"},
	} {
		got := parked[fmt.Sprintf("%s/1/%d", r.cfg.Topic, offset)]
		assert.Equal(t, want.payload, got.payload)
		assert.Contains(t, got.reason, want.reason)
	}
}

func TestAMessageIsNotPassedUntilItIsParked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.inject(0, []byte("hello"), Encode(r.cfg.Deployment, entry(0, 1)))
	var parking atomic.Bool
	consumer, err := NewConsumer(t.Context(), r.cfg, 1, r.store, func(ctx context.Context, _ string, _ []byte, _ string) error {
		parking.Store(true)
		<-ctx.Done()
		return ctx.Err()
	}, r.log)
	require.NoError(t, err)
	stop := background(t, consumer.Run)
	r.eventually(parking.Load)
	stop()
	assert.EqualValues(t, 2, r.lag())
}

func TestTwoDeploymentsShareABroker(t *testing.T) {
	t.Parallel()
	deployments := []*rig{newRig(t), newRig(t)}
	for i, r := range deployments {
		r.produce()
		r.consume(r.store)
		r.put(10+10*i, 3)
	}
	for _, r := range deployments {
		r.requireWritten()
		assert.Empty(t, r.store.parked())
	}
}
