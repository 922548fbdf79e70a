package issuance

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// batch is the requests that share one gate call.
type batch struct {
	requests []*request
	users    []string
	permit   Permit
	// keepers counts who still needs the permit: the answer, and the queue.
	keepers atomic.Int32
}

// decide is the path of a claim: slots, gate, queue, answer.
func (s *Service) decide(key laneKey, requests []*request) {
	if requests = s.shed(key, requests); len(requests) == 0 {
		return
	}
	b := &batch{requests: slices.Clone(requests), users: make([]string, 0, len(requests))}
	for _, r := range requests {
		b.users = append(b.users, r.users...)
	}
	b.permit = s.cfg.Permit(key.couponID)
	b.keepers.Store(1)
	ctx, cancel := context.WithDeadline(context.Background(), requests[0].arrived.Add(AnswerWithin))

	// Slots come before the gate, so that no win ever finds the queue full.
	call := Call{Coupon: b.permit.Coupon, Users: b.users, ByUsers: key.byUsers}
	if b.permit.MayWin {
		call.Slots = s.slots.reserve(len(b.users))
	}
	verdict, err := s.cfg.Gate.Decide(ctx, call)
	if err != nil {
		verdict = Verdict{Refusal: CodeOf(err)}
	}
	if verdict.Refusal == QueueFull && !b.permit.MayWin {
		verdict.Refusal = Unavailable
	}
	if verdict.Astray {
		s.cfg.Alarm(key.couponID)
	}
	s.slots.release(call.Slots - verdict.won())
	handedOn := s.handOn(b, verdict.Winners)

	if verdict.Durable || !verdict.ShowsPending() {
		cancel()
		s.answer(b, verdict.outcomes(len(b.users), true), err)
		return
	}
	// The lane moves on to its next batch while this one waits for the store.
	go func() {
		defer cancel()
		s.answer(b, verdict.outcomes(len(b.users), s.commit(ctx, b, &verdict, handedOn)), nil)
	}()
}

// shed refuses the requests that have waited too long to leave a call its time. In
// an overload, sending them anyway would turn every answer into OUTCOME_UNKNOWN.
func (s *Service) shed(key laneKey, requests []*request) []*request {
	for len(requests) > 0 && time.Since(requests[0].arrived) > AnswerWithin/2 {
		r := requests[0]
		s.waiting.release(len(r.users))
		s.turnAway(key, r)
		r.answered.Done()
		requests = requests[1:]
	}
	return requests
}

// handOn queues the winners, who keep their slots and the permit until the
// backend has them. The channel then tells whether their rows are committed.
func (s *Service) handOn(b *batch, winners *Entry) <-chan bool {
	if winners == nil {
		return nil
	}
	handedOn := make(chan bool, 1)
	b.keepers.Add(1)
	s.cfg.Queue.Put(winners, func(stored bool) {
		s.slots.release(len(winners.Users))
		b.letGo()
		handedOn <- stored
	})
	return handedOn
}

// commit makes sure that the store has every issuance that the verdict would
// show, and reports whether it does.
func (s *Service) commit(ctx context.Context, b *batch, v *Verdict, handedOn <-chan bool) bool {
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
			unsure = append(unsure, Excerpt(b.permit.Coupon, v.Epoch, held.Issuance))
		}
	}
	if len(unsure) == 0 {
		return true
	}
	fates, err := s.cfg.Writer.Write(ctx, unsure)
	return err == nil && !slices.ContainsFunc(fates, func(f Fate) bool { return f != Stored })
}

func (s *Service) answer(b *batch, outcomes []Outcome, err error) {
	s.cfg.Observe(b.permit.Coupon.ID, outcomes, err)
	s.waiting.release(len(outcomes))
	for _, r := range b.requests {
		outcomes = outcomes[copy(r.outcomes, outcomes):]
		r.answered.Done()
	}
	// The queue may keep the batch for long, and needs only its permit.
	b.requests, b.users = nil, nil
	b.letGo()
}

func (b *batch) letGo() {
	if b.keepers.Add(-1) == 0 {
		b.permit.Return()
	}
}

func (v *Verdict) won() int {
	if v.Winners == nil {
		return 0
	}
	return len(v.Winners.Users)
}

// ShowsPending reports whether the answers show an issuance that the store may lack.
func (v *Verdict) ShowsPending() bool {
	return v.Winners != nil || slices.ContainsFunc(v.Held, func(h Held) bool { return h.Pending })
}

// outcomes spells the verdict out for each of its claims. Unless they are safe,
// issuances that the store may lack are not shown.
func (v *Verdict) outcomes(claims int, safe bool) []Outcome {
	refusal := Outcome{Code: v.Refusal}
	if v.Refusal == NotStarted {
		refusal.OpensIn = v.StartsAt.Sub(v.Now)
	}
	outcomes := make([]Outcome, claims)
	held, won := v.Held, 0
	for i := range outcomes {
		pending := false
		switch {
		case len(held) > 0 && held[0].Index == i:
			outcomes[i], pending = Outcome{Code: AlreadyIssued, Issuance: held[0].Issuance}, held[0].Pending
			held = held[1:]
		case won < v.won():
			outcomes[i], pending = Outcome{Code: Issued, Issuance: v.Winners.Issuance(won)}, true
			won++
		default:
			outcomes[i] = refusal
		}
		if pending && !safe {
			outcomes[i] = Outcome{Code: OutcomeUnknown}
		}
	}
	return outcomes
}
