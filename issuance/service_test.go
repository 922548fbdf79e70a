package issuance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rig is a service between a gate that lets every new user win, and a queue and a
// store that the test moves by hand. Tests run in a synctest bubble, on its clock.
type rig struct {
	*Service
	inFlight atomic.Int64
	lapsed   bool
	onHold   bool
	durable  bool
	// before runs ahead of each gate call, and may fail it.
	before func(context.Context, Call) error
	write  func(context.Context, []Issuance) error

	mu      sync.Mutex
	calls   [][]string
	serials map[string]int64
	dones   []func(bool)
	// keep is given the copies of repeats.
	keep func(done func()) bool
}

func newRig(capacity int) *rig {
	r := &rig{durable: true, serials: map[string]int64{}, before: func(context.Context, Call) error { return nil }}
	r.keep = func(done func()) bool {
		done()
		return true
	}
	r.Service = NewService(Config{
		KeepCopies: func(_ *Coupon, _ int64, _ []Issuance, done func()) bool { return r.keep(done) },
		Gate:       r, Queue: r, SoldOut: r, Capacity: capacity, QueueCommits: true,
		ExtraSlots: func(int64) int { return 0 }, Repair: func(int64) {}, Observe: func(int64, []Outcome, error) {},
		WriteHolders: func(ctx context.Context, _ *Coupon, _ int64, holders []Issuance) error { return r.write(ctx, holders) },
		Begin: func(id int64) InFlight {
			r.inFlight.Add(1)
			return InFlight{Coupon: &Coupon{ID: id}, MayWin: !r.lapsed && !r.onHold, OnHold: r.onHold, Done: func() { r.inFlight.Add(-1) }}
		},
	})
	return r
}

func (r *rig) Decide(ctx context.Context, call Call) (Verdict, error) {
	if err := r.before(ctx, call); err != nil {
		return Verdict{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, slices.Clone(call.Users))
	v := Verdict{Outcomes: fill(make([]Outcome, len(call.Users)), QueueFull), Durable: r.durable, Epoch: 1}
	winners := &Entry{FirstSerial: int64(len(r.serials)) + 1}
	for i, user := range call.Users {
		if serial, ok := r.serials[user]; ok {
			v.Outcomes[i] = Outcome{Code: AlreadyIssued, Issuance: Issuance{UserID: user, Serial: serial}, Pending: true}
		} else if winners.Size() < call.Slots {
			v.Outcomes[i] = Outcome{Code: Issued, Issuance: winners.Add(user), Pending: true}
			r.serials[user] = winners.LastSerial()
			v.Winners = winners
		}
	}
	return v, nil
}

func (r *rig) Put(_ *Entry, done func(bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dones = append(r.dones, done)
}

func (r *rig) Run(context.Context) error { return nil }

func (r *rig) Refusal(int64, string) Code        { return "" }
func (r *rig) Learn(*Coupon, Verdict, time.Time) {}

func (r *rig) ask(couponID int64, user string) Outcome {
	return r.Claim(Claim{CouponID: couponID, User: user, Arrived: time.Now()})
}

func (r *rig) emptyQueue(stored bool) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, done := range r.dones {
		done(stored)
	}
	r.dones = nil
}

// claim starts a claim, and returns once it can go no further for now.
func (r *rig) claim(couponID int64, user string) <-chan Outcome {
	answer := make(chan Outcome, 1)
	go func() { answer <- r.ask(couponID, user) }()
	synctest.Wait()
	return answer
}

func users(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint("u", i))
	}
	return ids
}

func TestClaimsThatArriveDuringACallGoTogetherInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, hold := newRig(10_000), make(chan struct{})
		r.before = func(_ context.Context, call Call) error {
			if call.Users[0] == "first" {
				<-hold
			}
			return nil
		}
		r.claim(1, "first")
		ids := users(MaxBatch + 3)
		for _, user := range ids {
			r.claim(1, user)
		}
		assert.Equal(t, Issued, (<-r.claim(2, "other")).Code, "another coupon does not wait")

		close(hold)
		synctest.Wait()
		assert.Equal(t, [][]string{{"other"}, {"first"}, ids[:MaxBatch], ids[MaxBatch:]}, r.calls)
	})
}

func TestAFullQueueTakesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(2)
		var codes []Code
		for _, outcome := range r.ClaimMany(1, []string{"a", "a", "b", "c", "b"}, time.Now()) {
			codes = append(codes, outcome.Code)
		}
		assert.Equal(t, []Code{Issued, AlreadyIssued, Issued, QueueFull, AlreadyIssued}, codes)
		assert.Equal(t, QueueFull, r.ask(1, "c").Code)
		assert.Equal(t, AlreadyIssued, r.ask(1, "a").Code)

		r.emptyQueue(true)
		assert.Equal(t, int64(3), r.ask(1, "c").Issuance.Serial)
	})
}

func TestClaimManyAnswersInOrderAcrossBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ids := users(1000)
		for i, outcome := range newRig(1000).ClaimMany(1, ids, time.Now()) {
			require.Equal(t, Issuance{UserID: ids[i], Serial: int64(i + 1)}, outcome.Issuance)
		}
	})
}

func TestAFailedCallGivesBackItsSlotsAndIsNoLongerInFlight(t *testing.T) {
	for err, want := range map[error]Code{errors.New("refused"): Unavailable, Unknown(errors.New("lost")): OutcomeUnknown} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(1)
			r.before = func(context.Context, Call) error { return err }
			assert.Equal(t, want, r.ask(1, "a").Code)
			synctest.Wait()
			assert.Zero(t, r.Queued())
			assert.Zero(t, r.inFlight.Load())
		})
	}
}

func TestACallIsInFlightUntilTheQueueIsDoneWithItsWinners(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(1)
		require.Equal(t, Issued, (<-r.claim(1, "a")).Code)
		assert.Equal(t, int64(1), r.inFlight.Load())
		r.emptyQueue(true)
		assert.Zero(t, r.inFlight.Load())
	})
}

func TestALapsedInstanceMakesNoWinners(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(10)
		r.lapsed = true
		assert.Equal(t, Unavailable, r.ask(1, "a").Code)
		assert.Empty(t, r.serials)
	})
}

func TestOnHoldOnlyHoldersAreServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(10)
		require.Equal(t, Issued, r.ask(1, "holder").Code)
		r.onHold = true
		assert.Equal(t, AlreadyIssued, r.ask(1, "holder").Code)
		assert.Equal(t, Paused, r.ask(1, "other").Code)
		assert.Len(t, r.serials, 1)
	})
}

func TestClaimsThatCannotWinKeepNobodyOutOfTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(3)
		r.before = func(_ context.Context, call Call) error {
			if call.Coupon.ID != 1 {
				return nil
			}
			time.Sleep(time.Millisecond)
			return Refuse(NotStarted, "")
		}
		go r.ClaimMany(1, users(10*MaxBatch), time.Now())
		synctest.Wait()
		var codes []Code
		for _, user := range users(4) {
			codes = append(codes, r.ask(2, user).Code)
		}
		assert.Equal(t, []Code{Issued, Issued, Issued, QueueFull}, codes)
		time.Sleep(ClaimWait)
	})
}

func TestAStalledCallDelaysOthersOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(1)
		r.before = func(ctx context.Context, call Call) error {
			if call.Coupon.ID == 1 {
				<-ctx.Done()
			}
			return ctx.Err()
		}
		stalled, began := r.claim(1, "a"), time.Now()
		assert.Equal(t, QueueFull, r.ask(2, "b").Code)
		assert.Equal(t, SlotWait, time.Since(began))
		<-stalled
		assert.Equal(t, Issued, r.ask(2, "b").Code)
	})
}

func TestAPendingRepeatIsShownOnlyWithACopyOrARow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(10)
		r.serials["reply lost"] = 1
		var stored func()
		r.keep = func(done func()) bool {
			stored = done
			return true
		}
		assert.Equal(t, AlreadyIssued, r.ask(1, "reply lost").Code)
		assert.Equal(t, int64(1), r.inFlight.Load(), "a recovery waits for the copy")
		stored()
		assert.Zero(t, r.inFlight.Load())

		r.keep = func(done func()) bool {
			done()
			return false
		}
		r.write = func(context.Context, []Issuance) error { return errors.New("the store is down") }
		assert.Equal(t, OutcomeUnknown, r.ask(1, "reply lost").Code)
	})
}

func TestEveryClaimIsAnsweredInTimeWhileTheGateIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(10)
		r.before = func(ctx context.Context, _ Call) error {
			<-ctx.Done()
			return ctx.Err()
		}
		var wg sync.WaitGroup
		for _, user := range users(50) {
			wg.Go(func() {
				began := time.Now()
				r.ask(1, user)
				assert.LessOrEqual(t, time.Since(began), ClaimWait)
			})
			time.Sleep(170 * time.Millisecond)
		}
		wg.Wait()
	})
}

func TestTimeSpentBeforeTheServiceCountsTowardsTheAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, hold := newRig(10), make(chan struct{})
		r.before = func(ctx context.Context, call Call) error {
			if call.Users[0] == "first" {
				<-hold
				return nil
			}
			<-ctx.Done()
			return ctx.Err()
		}
		arrived := time.Now()
		time.Sleep(KeyWait + LookupWait)
		r.claim(1, "first")
		r.claim(1, "ahead in the same batch")
		time.AfterFunc(time.Millisecond, func() { close(hold) })
		r.Claim(Claim{CouponID: 1, User: "slow", Arrived: arrived})
		assert.Equal(t, ClaimWait, time.Since(arrived))
	})
}

func TestAnOverloadIsShedAndLeavesNoOutcomeUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(1_000_000)
		r.before = func(ctx context.Context, _ Call) error {
			time.Sleep(100 * time.Millisecond)
			if ctx.Err() != nil {
				return Unknown(ctx.Err())
			}
			return nil
		}
		var mu sync.Mutex
		var wg sync.WaitGroup
		codes, ids := map[Code]int{}, users(MaxBatch)
		for range 100 { // twice as fast as the gate
			wg.Go(func() {
				code := r.ClaimMany(1, ids, time.Now())[0].Code
				mu.Lock()
				defer mu.Unlock()
				codes[code]++
			})
			time.Sleep(50 * time.Millisecond)
		}
		wg.Wait()
		assert.Zero(t, codes[OutcomeUnknown])
		assert.Greater(t, codes[AlreadyIssued], 50)
		assert.Positive(t, codes[Unavailable])
	})
}

func TestShedClaimsTakeNoRoomInABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, hold := newRig(10_000), make(chan struct{})
		r.before = func(context.Context, Call) error {
			<-hold
			return nil
		}
		r.claim(1, "first")
		late := r.claim(1, "late")
		time.Sleep(ShedAfter + time.Millisecond)
		for _, user := range users(MaxBatch) {
			r.claim(1, user)
		}
		close(hold)
		assert.Equal(t, Unavailable, (<-late).Code)
		synctest.Wait()
		assert.Equal(t, [][]string{{"first"}, users(MaxBatch)}, r.calls)
	})
}

func TestWhatRedisDoesNotHoldFirmlyIsShownOnlyOnceStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(10)
		r.durable = false
		r.write = func(ctx context.Context, _ []Issuance) error {
			<-ctx.Done()
			return ctx.Err()
		}
		assert.Equal(t, Outcome{Code: OutcomeUnknown}, r.ask(1, "a"), "the store is down")
		assert.Equal(t, Outcome{Code: OutcomeUnknown}, r.ask(1, "a"), "and a repeat is no way round")

		answer := r.claim(1, "b")
		require.Empty(t, answer)
		r.emptyQueue(true)
		assert.Equal(t, Issued, (<-answer).Code)

		answer = r.claim(1, "parked")
		r.emptyQueue(false)
		assert.Equal(t, OutcomeUnknown, (<-answer).Code)

		r.cfg.QueueCommits = false
		for err, want := range map[error]Code{nil: Issued, errors.New("parked"): OutcomeUnknown} {
			r.write = func(context.Context, []Issuance) error { return err }
			assert.Equal(t, want, r.ask(1, fmt.Sprint("while Kafka is down ", err)).Code)
		}
	})
}
