package issuance

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxWaiting is the most claims that may wait for the gate on one instance.
// Further ones are [Unavailable].
const maxWaiting = 200_000

var errOverloaded = errors.New("more claims are waiting than the gate can decide in time")

// Config is what a [Service] is made of.
type Config struct {
	Gate    Gate
	SoldOut SoldOutCache
	Queue   Queue
	// Capacity is the number of queue slots, in issuances.
	Capacity int
	// ExtraSlots returns how far a coupon's wins may take the queue over its capacity.
	ExtraSlots func(couponID int64) int
	// QueueCommits says that the queue is done with an entry only once its rows are
	// committed. Kafka is done as soon as the brokers have it.
	QueueCommits bool

	// Begin is called before each gate call, and must not block.
	Begin func(couponID int64) InFlight
	// WriteHolders stores issuances that the gate of the given epoch has shown. It
	// returns nil only if each has its row.
	WriteHolders func(ctx context.Context, c *Coupon, epoch int64, holders []Issuance) error
	// KeepCopies keeps pending issuances that are about to be shown again, and calls done
	// once each has its row. If it has no room it calls done at once, and returns false.
	// It must not block.
	KeepCopies func(c *Coupon, epoch int64, holders []Issuance, done func()) bool
	// HoldingsOf returns, by user, the rows that some users have of a coupon.
	HoldingsOf func(ctx context.Context, couponID int64, users []string) (map[string]Holding, error)
	// CountIssued returns how many rows a coupon has ever had.
	CountIssued func(ctx context.Context, couponID int64) (int64, error)
	// Repair is told of a coupon whose gate needs it, and must not block.
	Repair func(couponID int64)
	// Observe is told the outcomes of each batch, and any error behind them. It must
	// not block or keep the slice.
	Observe func(couponID int64, outcomes []Outcome, err error)
}

// Service answers claims.
type Service struct {
	cfg  Config
	room room
	// waiting counts the claims that have no answer yet.
	waiting  atomic.Int64
	batcher  Batcher[int64, *request]
	requests sync.Pool
}

// request is up to MaxBatch claims of one caller.
type request struct {
	users    []string
	outcomes []Outcome
	arrived  time.Time
	answered sync.WaitGroup
	// A single claim keeps its user and outcome here, and allocates nothing.
	user    [1]string
	outcome [1]Outcome
}

func (r *request) isLate() bool { return time.Since(r.arrived) > ShedAfter }

// size is the room that a request takes in a batch. A late one takes none, since it
// will be refused without going to the gate.
func (r *request) size() int {
	if r.isLate() {
		return 0
	}
	return len(r.users)
}

// NewService returns a service. The caller runs the queue.
func NewService(cfg Config) *Service {
	s := &Service{cfg: cfg, room: room{free: cfg.Capacity}}
	s.batcher.Limit = MaxBatch
	s.batcher.Size = (*request).size
	s.batcher.Handle = s.decide
	return s
}

// Claim is one user's request for a coupon.
type Claim struct {
	CouponID int64
	// User has passed [CheckID].
	User string
	// Arrived is when the request did. The answer comes within [ClaimWait] of it.
	Arrived time.Time
}

// Claim answers a claim. It takes no context, because a caller who hangs up does
// not cancel a win.
func (s *Service) Claim(claim Claim) Outcome {
	if code := s.cfg.SoldOut.Refusal(claim.CouponID, claim.User); code != "" {
		return Outcome{Code: code}
	}
	r, ok := s.requests.Get().(*request)
	if !ok {
		r = &request{}
		r.users, r.outcomes = r.user[:], r.outcome[:]
	}
	defer s.requests.Put(r)
	r.user[0], r.arrived = claim.User, claim.Arrived
	s.submit(claim.CouponID, r)
	r.answered.Wait()
	return r.outcome[0]
}

// ClaimMany answers a backend's claims for several users, in order, within
// [ClaimWait] of their arrival.
func (s *Service) ClaimMany(couponID int64, users []string, arrived time.Time) []Outcome {
	outcomes := make([]Outcome, len(users))
	var requests []*request
	unassigned := outcomes
	for part := range slices.Chunk(users, MaxBatch) {
		r := &request{users: part, outcomes: unassigned[:len(part)], arrived: arrived}
		unassigned = unassigned[len(part):]
		requests = append(requests, r)
		s.submit(couponID, r)
	}
	for _, r := range requests {
		r.answered.Wait()
	}
	return outcomes
}

func (s *Service) submit(couponID int64, r *request) {
	claims := int64(len(r.users))
	if s.waiting.Add(claims) > maxWaiting {
		s.waiting.Add(-claims)
		fill(r.outcomes, Unavailable)
		s.cfg.Observe(couponID, r.outcomes, errOverloaded)
		return
	}
	r.answered.Add(1)
	s.batcher.Add(couponID, r)
}

// Queued returns the number of queue slots in use. Once claims have stopped, 0
// means that the queue's backend has every win.
func (s *Service) Queued() int { return s.room.inUse() }
