package issuance

import (
	"context"
	"slices"
	"time"
)

// freedPace is the least time between two looks at the store for the claims on one
// freed coupon, so that SQL calls do not grow with the number of claims.
const freedPace = 25 * time.Millisecond

// decide takes one batch along the path of a claim: slots, gate, queue, answer.
func (s *Service) decide(key laneKey, requests []*request) {
	requests = s.shedLate(key, requests)
	if len(requests) == 0 {
		return
	}
	inFlight := s.cfg.Begin(key.couponID)
	call := Call{Coupon: inFlight.Coupon, Users: usersOf(requests), ByUsers: key.byUsers}
	ctx, cancel := context.WithDeadline(context.Background(), firstArrival(requests).Add(ClaimWait))

	// Slots come before the gate, so that no win ever finds the queue full.
	if inFlight.MayWin {
		call.Slots = s.queued.reserve(len(call.Users))
	}
	verdict, err := s.askGate(ctx, call)
	if err != nil {
		verdict = Verdict{Outcomes: fill(make([]Outcome, len(call.Users)), CodeOf(err))}
	}
	if !inFlight.MayWin {
		replaceCode(verdict.Outcomes, QueueFull, Unavailable) // the queue is not why they had no slot
	}

	mustWait := !verdict.Durable && slices.ContainsFunc(verdict.Outcomes, isPending)
	stored := s.enqueue(verdict.Winners, call.Slots, inFlight, mustWait)
	if !mustWait {
		cancel()
		s.answer(key, requests, verdict.Outcomes, err)
		return
	}
	// The lane moves on to its next batch while this one waits for the store.
	go func() {
		defer cancel()
		if !s.awaitRows(ctx, call.Coupon, verdict, stored) {
			hidePending(verdict.Outcomes)
		}
		s.answer(key, requests, verdict.Outcomes, nil)
	}()
}

// shedLate refuses the requests that have waited too long, and returns the rest.
func (s *Service) shedLate(key laneKey, requests []*request) []*request {
	inTime := requests[:0]
	for _, r := range requests {
		if r.isLate() {
			s.answer(key, []*request{r}, fill(r.outcomes, Unavailable), errOverloaded)
		} else {
			inTime = append(inTime, r)
		}
	}
	return inTime
}

func (s *Service) askGate(ctx context.Context, call Call) (Verdict, error) {
	if call.Coupon.Freed {
		return s.askStore(ctx, call)
	}
	sent := time.Now()
	verdict, err := s.cfg.Gate.Decide(ctx, call)
	if err != nil {
		return verdict, err
	}
	if verdict.NeedsRepair {
		s.cfg.Repair(call.Coupon.ID)
	}
	s.cfg.SoldOut.Learn(call.Coupon, verdict, sent)
	return verdict, nil
}

// askStore stands in for the gate of a freed coupon. Nobody wins that, but its
// holders must still be told of their issuance, which only the store has now.
func (s *Service) askStore(ctx context.Context, call Call) (Verdict, error) {
	time.Sleep(freedPace)
	byUser, err := s.cfg.IssuancesOf(ctx, call.Coupon.ID, call.Users)
	if err != nil {
		return Verdict{}, err
	}
	outcomes := fill(make([]Outcome, len(call.Users)), Ended)
	for i, user := range call.Users {
		if held, ok := byUser[user]; ok {
			outcomes[i] = Outcome{Code: AlreadyIssued, Issuance: held}
		}
	}
	return Verdict{Outcomes: outcomes}, nil
}

// enqueue puts the winners, if any, in the queue. They keep their slots, and keep
// the call in flight, until the queue's backend has them. The other slots are
// released at once.
//
// If an answer waits and the queue commits rows, the channel tells whether it did.
// Otherwise the channel is nil.
func (s *Service) enqueue(winners *Entry, slots int, inFlight InFlight, awaited bool) <-chan bool {
	if winners == nil {
		s.queued.release(slots)
		inFlight.Done()
		return nil
	}
	s.queued.release(slots - len(winners.Users))
	var result chan bool
	if awaited && s.cfg.QueueCommits {
		result = make(chan bool, 1)
		winners.Awaited = true
	}
	s.cfg.Queue.Put(winners, func(stored bool) {
		s.queued.release(len(winners.Users))
		inFlight.Done()
		if result != nil {
			result <- stored
		}
	})
	return result
}

// awaitRows reports whether the store has, in time, every pending issuance that the
// verdict shows. It waits for the winners if the queue will tell of them, and writes
// the rest itself.
func (s *Service) awaitRows(ctx context.Context, c *Coupon, v Verdict, winnersStored <-chan bool) bool {
	var unwritten []Issuance
	for _, outcome := range v.Outcomes {
		leftToQueue := outcome.Code == Issued && winnersStored != nil
		if outcome.Pending && !leftToQueue {
			unwritten = append(unwritten, outcome.Issuance)
		}
	}
	if winnersStored != nil {
		select {
		case stored := <-winnersStored:
			if !stored {
				return false
			}
		case <-ctx.Done():
			return false
		}
	}
	return len(unwritten) == 0 || s.cfg.WriteHolders(ctx, c, v.Epoch, unwritten) == nil
}

// answer hands each request its share of the outcomes.
func (s *Service) answer(key laneKey, requests []*request, outcomes []Outcome, err error) {
	s.cfg.Observe(key.couponID, outcomes, err)
	s.waiting.release(len(outcomes))
	for _, r := range requests {
		n := copy(r.outcomes, outcomes)
		outcomes = outcomes[n:]
		r.answered.Done()
	}
}

func usersOf(requests []*request) []string {
	users := make([]string, 0, len(requests))
	for _, r := range requests {
		users = append(users, r.users...)
	}
	return users
}

func firstArrival(requests []*request) time.Time {
	return slices.MinFunc(requests, func(a, b *request) int { return a.arrived.Compare(b.arrived) }).arrived
}
