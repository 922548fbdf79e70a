package issuance

import (
	"context"
	"slices"
	"sync/atomic"
)

// batch is the requests that share one gate call.
type batch struct {
	requests []*request
	coupon   *Coupon
	permit   *sharedPermit
}

// sharedPermit is returned once both the answer and the queue have let go of it.
// It is all of a batch that a long queue keeps.
type sharedPermit struct {
	keepers  atomic.Int32
	giveBack func()
}

func (p *sharedPermit) keep() { p.keepers.Add(1) }

func (p *sharedPermit) letGo() {
	if p.keepers.Add(-1) == 0 {
		p.giveBack()
	}
}

// decide is the path of a claim: slots, gate, queue, answer.
func (s *Service) decide(key laneKey, requests []*request) {
	if requests = s.shed(key, requests); len(requests) == 0 {
		return
	}
	permit := s.cfg.Permit(key.couponID)
	b := batch{requests: requests, coupon: permit.Coupon, permit: &sharedPermit{giveBack: permit.Return}}
	b.permit.keep()
	call := Call{Coupon: b.coupon, Users: make([]string, 0, len(requests)), ByUsers: key.byUsers}
	for _, r := range requests {
		call.Users = append(call.Users, r.users...)
	}
	ctx, cancel := context.WithDeadline(context.Background(), requests[0].arrived.Add(ClaimWait))

	// Slots come before the gate, so that no win ever finds the queue full.
	if permit.MayWin {
		call.Slots = s.slots.reserve(len(call.Users))
	}
	verdict, err := s.cfg.Gate.Decide(ctx, call)
	if err != nil {
		verdict = Verdict{Refusal: CodeOf(err)}
	}
	if verdict.Refusal == QueueFull && !permit.MayWin {
		verdict.Refusal = Unavailable
	}
	if verdict.NeedsRepair {
		s.cfg.Enqueue(key.couponID)
	}
	s.slots.release(call.Slots - verdict.won())

	if verdict.Durable || !verdict.ShowsPending() {
		cancel()
		s.handOn(verdict.Winners, b.permit, nil)
		s.answer(b, verdict.outcomes(len(call.Users), true), err)
		return
	}
	// The lane moves on to its next batch while this one waits for the store.
	handedOn := make(chan bool, 1)
	s.handOn(verdict.Winners, b.permit, handedOn)
	go func() {
		defer cancel()
		s.answer(b, verdict.outcomes(len(call.Users), s.commit(ctx, b.coupon, &verdict, handedOn)), nil)
	}()
}

// shed answers the requests that are late, and returns the rest.
func (s *Service) shed(key laneKey, requests []*request) []*request {
	return slices.DeleteFunc(requests, func(r *request) bool {
		if !r.late {
			return false
		}
		s.waiting.release(len(r.users))
		s.turnAway(key, r)
		r.answered.Done()
		return true
	})
}

// handOn queues the winners, who keep their slots and the permit until the backend
// has them. HandedOn, if not nil, is then told whether their rows are committed.
func (s *Service) handOn(winners *Entry, permit *sharedPermit, handedOn chan<- bool) {
	if winners == nil {
		return
	}
	permit.keep()
	winners.Awaited = handedOn != nil
	s.cfg.Queue.Put(winners, func(stored bool) {
		s.slots.release(len(winners.Users))
		permit.letGo()
		if handedOn != nil {
			handedOn <- stored
		}
	})
}

// commit makes sure that the store has every issuance that the verdict would
// show, and reports whether it does.
func (s *Service) commit(ctx context.Context, c *Coupon, v *Verdict, handedOn <-chan bool) bool {
	var unsure []*Entry
	if v.Winners != nil && s.cfg.Forwards {
		unsure = append(unsure, v.Winners)
	} else if v.Winners != nil {
		select {
		case stored := <-handedOn:
			if !stored {
				return false
			}
		case <-ctx.Done():
			return false
		}
	}
	for _, held := range v.Held {
		if held.Pending {
			unsure = append(unsure, Excerpt(c, v.Epoch, held.Issuance))
		}
	}
	if len(unsure) == 0 {
		return true
	}
	results, err := s.cfg.Writer.Write(ctx, unsure)
	return err == nil && !slices.ContainsFunc(results, func(f WriteResult) bool { return f != Stored })
}

func (s *Service) answer(b batch, outcomes []Outcome, err error) {
	s.cfg.Observe(b.coupon.ID, outcomes, err)
	s.waiting.release(len(outcomes))
	for _, r := range b.requests {
		outcomes = outcomes[copy(r.outcomes, outcomes):]
		r.answered.Done()
	}
	b.permit.letGo()
}
