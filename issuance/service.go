package issuance

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// MaxWaiting is the most claims that may wait for the gate on one instance.
	// Further ones are [Unavailable].
	MaxWaiting = 200_000
)

var errOverloaded = errors.New("more claims are waiting than the gate can decide in time")

// Outcome is the answer to one claim.
type Outcome struct {
	Code Code
	// Issuance is set for [Issued] and [AlreadyIssued].
	Issuance Issuance
	// OpensIn is set for [NotStarted].
	OpensIn time.Duration
}

// Permit is an instance's leave to make one gate call.
type Permit struct {
	// Coupon is as the instance knows it now, with its latest epoch.
	Coupon *Coupon
	// MayWin is false while the instance may have missed a recovery.
	MayWin bool
	// Return is called once the call has ended and its winners are handed on for
	// good. A recovery waits for every permit that is older than its epoch.
	Return func()
}

// Config is what a [Service] is made of.
type Config struct {
	Gate   Gate
	Queue  Queue
	Writer Writer
	// Forwards says that the queue is done with an entry before its rows exist, so
	// an answer that needs the rows does not wait for it.
	Forwards bool
	// Capacity is the number of queue slots, in issuances.
	Capacity int
	// Permit is asked before each gate call, and must not block.
	Permit func(couponID int64) Permit
	// SoldOut reports, from memory, that the gate would refuse a claim as sold out.
	SoldOut func(couponID int64, user string) bool
	// Enqueue is told of a coupon whose gate needs mending, and must not block.
	Enqueue func(couponID int64)
	// Observe is told the outcomes of each batch, and any error behind them. It must
	// not block or keep the slice.
	Observe func(couponID int64, outcomes []Outcome, err error)
}

// Service answers claims.
type Service struct {
	cfg      Config
	slots    slots
	waiting  slots
	batcher  Batcher[laneKey, *request]
	requests sync.Pool
}

type laneKey struct {
	couponID int64
	byUsers  bool
}

// request is up to MaxBatch claims of one caller.
type request struct {
	users    []string
	outcomes []Outcome
	arrived  time.Time
	late     bool
	answered sync.WaitGroup
	// A single claim keeps its user and outcome here, and allocates nothing.
	user    [1]string
	outcome [1]Outcome
}

// size is the room that a request takes in a batch: none if it is to be shed. In an
// overload, sending a request that leaves its call no time would turn every answer
// into OUTCOME_UNKNOWN.
func (r *request) size() int {
	if r.late = time.Since(r.arrived) > ClaimWait/2; r.late {
		return 0
	}
	return len(r.users)
}

// NewService returns a service. The caller runs the queue.
func NewService(cfg Config) *Service {
	s := &Service{cfg: cfg, slots: slots{limit: int64(cfg.Capacity)}, waiting: slots{limit: MaxWaiting}}
	s.batcher.Limit = MaxBatch
	s.batcher.Size = (*request).size
	s.batcher.Handle = s.decide
	return s
}

// Claim asks for a coupon for one user, whose ID has passed [CheckID]. ByUser says
// that the user asks in person, not through a backend.
//
// It takes no context: it returns within [ClaimWait], and a caller who hangs
// up does not cancel a win.
func (s *Service) Claim(couponID int64, user string, byUser bool) Outcome {
	if s.cfg.SoldOut(couponID, user) {
		return Outcome{Code: SoldOut}
	}
	r, ok := s.requests.Get().(*request)
	if !ok {
		r = &request{}
		r.users, r.outcomes = r.user[:], r.outcome[:]
	}
	defer s.requests.Put(r)
	r.user[0] = user
	s.submit(laneKey{couponID, byUser}, r)
	r.answered.Wait()
	return r.outcome[0]
}

// ClaimMany is [Service.Claim] by a backend for several users, in order.
func (s *Service) ClaimMany(couponID int64, users []string) []Outcome {
	outcomes := make([]Outcome, len(users))
	var requests []*request
	for part := range slices.Chunk(users, MaxBatch) {
		r := &request{users: part, outcomes: outcomes[len(requests)*MaxBatch:][:len(part)]}
		requests = append(requests, r)
		s.submit(laneKey{couponID: couponID}, r)
	}
	for _, r := range requests {
		r.answered.Wait()
	}
	return outcomes
}

func (s *Service) submit(key laneKey, r *request) {
	if got := s.waiting.reserve(len(r.users)); got < len(r.users) {
		s.waiting.release(got)
		s.turnAway(key, r)
		return
	}
	r.arrived = time.Now()
	r.answered.Add(1)
	s.batcher.Add(key, r)
}

func (s *Service) turnAway(key laneKey, r *request) {
	for i := range r.outcomes {
		r.outcomes[i] = Outcome{Code: Unavailable}
	}
	s.cfg.Observe(key.couponID, r.outcomes, errOverloaded)
}

// Queued returns the number of queue slots in use.
func (s *Service) Queued() int { return int(s.slots.used.Load()) }

// Drain waits until the queue's backend has every win. Claims must have stopped.
func (s *Service) Drain(ctx context.Context) error {
	for s.Queued() > 0 {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
