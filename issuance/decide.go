package issuance

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// decide takes one batch along the path of a claim: slots, gate, queue, answer.
func (s *Service) decide(couponID int64, requests []*request) {
	requests = s.shedLate(couponID, requests)
	if len(requests) == 0 {
		return
	}
	inFlight := s.cfg.Begin(couponID)
	call := Call{Coupon: inFlight.Coupon, Users: usersOf(requests), Revision: inFlight.Revision}
	ctx, cancel := context.WithDeadline(context.Background(), firstArrival(requests).Add(ClaimWait))

	// Slots come before the gate, so that no win ever finds the queue full.
	if inFlight.MayWin {
		call.Slots = s.room.borrow(len(call.Users), s.cfg.ExtraSlots(couponID))
	}
	verdict, err := s.askGate(ctx, call)
	if err != nil {
		verdict = Verdict{Outcomes: fill(make([]Outcome, len(call.Users)), CodeOf(err))}
	}
	switch {
	case inFlight.OnHold:
		replaceCodes(verdict.Outcomes, Paused, QueueFull, SoldOut, NotStarted, Ended)
	case !inFlight.MayWin:
		replaceCodes(verdict.Outcomes, Unavailable, QueueFull) // the queue is not why they had no slot
	}
	if verdict.Durable {
		verdict.Durable = s.keepRepeats(verdict, &inFlight)
	}

	mustWait := !verdict.Durable && slices.ContainsFunc(verdict.Outcomes, isPending)
	stored := s.enqueue(verdict.Winners, call.Slots, inFlight, mustWait)
	if !mustWait {
		cancel()
		s.answer(couponID, requests, verdict.Outcomes, err)
		return
	}
	// The lane moves on to its next batch while this one waits for the store.
	go func() {
		defer cancel()
		if !s.awaitRows(ctx, call.Coupon, verdict, stored) {
			hidePending(verdict.Outcomes)
		}
		s.answer(couponID, requests, verdict.Outcomes, nil)
	}()
}

// shedLate refuses the requests that have waited too long, and returns the rest.
func (s *Service) shedLate(couponID int64, requests []*request) []*request {
	inTime := requests[:0]
	for _, r := range requests {
		if r.isLate() {
			s.answer(couponID, []*request{r}, fill(r.outcomes, Unavailable), errOverloaded)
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

// keepRepeats gives this instance a copy of each pending issuance that it shows again,
// as its queue has of each that it shows first. The call that made the win may have lost
// its reply, and Redis would then have the only copy. The call stays in flight until
// the copies have rows too. It returns false if they could not be kept.
func (s *Service) keepRepeats(v Verdict, inFlight *InFlight) bool {
	var repeats []Issuance
	for i := range v.Outcomes {
		if outcome := &v.Outcomes[i]; outcome.Code == AlreadyIssued && outcome.Pending {
			repeats = append(repeats, outcome.Issuance)
		}
	}
	if len(repeats) == 0 {
		return true
	}
	inFlight.Done = onSecondCall(inFlight.Done)
	return s.cfg.KeepCopies(inFlight.Coupon, v.Epoch, repeats, inFlight.Done)
}

func onSecondCall(f func()) func() {
	var calls atomic.Int32
	return func() {
		if calls.Add(1) == 2 {
			f()
		}
	}
}

// enqueue puts the winners, if any, in the queue. They keep their slots, and keep
// the call in flight, until the queue's backend has them. The other slots are
// released at once.
//
// If an answer waits and the queue commits rows, the channel tells whether it did.
// Otherwise the channel is nil.
func (s *Service) enqueue(winners *Entry, slots int, inFlight InFlight, awaited bool) <-chan bool {
	if winners == nil {
		s.room.keep(slots, 0)
		inFlight.Done()
		return nil
	}
	s.room.keep(slots, winners.Size())
	var result chan bool
	if awaited && s.cfg.QueueCommits {
		result = make(chan bool, 1)
		winners.Awaited = true
	}
	s.cfg.Queue.Put(winners, func(stored bool) {
		s.room.release(winners.Size())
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
func (s *Service) answer(couponID int64, requests []*request, outcomes []Outcome, err error) {
	s.cfg.Observe(couponID, outcomes, err)
	s.waiting.Add(-int64(len(outcomes)))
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
