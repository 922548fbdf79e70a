// Package deadletter lets an operator see and deal with what has been parked.
package deadletter

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"coupond/internal/store"
	"coupond/issuance"
	"coupond/queue/kafka"
)

// pageSize is small, since a parked message may be a megabyte.
const pageSize = 50

// each visits the letters with the given IDs, or all of them for none.
func each(ctx context.Context, s *store.Store, ids []int64, visit func(store.DeadLetter) error) error {
	for _, id := range ids {
		page, err := s.DeadLetters(ctx, issuance.Cursor{After: id - 1, Limit: 1})
		if err != nil {
			return err
		}
		if len(page.Items) == 0 || page.Items[0].ID != id {
			return fmt.Errorf("there is no dead letter %d", id)
		}
		if err := visit(page.Items[0]); err != nil {
			return err
		}
	}
	for at, more := (issuance.Cursor{Limit: pageSize}), len(ids) == 0; more; more = at.After != 0 {
		page, err := s.DeadLetters(ctx, at)
		if err != nil {
			return err
		}
		for _, letter := range page.Items {
			if err := visit(letter); err != nil {
				return err
			}
		}
		at.After = page.Next
	}
	return nil
}

// List prints each dead letter as a line of JSON.
func List(ctx context.Context, s *store.Store, out io.Writer) error {
	lines := json.NewEncoder(out)
	return each(ctx, s, nil, func(d store.DeadLetter) error {
		return lines.Encode(struct {
			ID       int64             `json:"id"`
			ParkedAt issuance.Instant  `json:"parked_at"`
			Reason   string            `json:"reason"`
			Issuance issuance.Issuance `json:"issuance,omitzero"`
			Source   string            `json:"source,omitempty"`
			Payload  string            `json:"payload,omitempty"`
		}{d.ID, d.ParkedAt, d.Reason, d.Issuance, d.Source, string(d.Payload)})
	})
}

// Retry writes dead letters again, and deletes each that the store then has. A row
// that is added this way starts a recovery, so the gate learns of it. The error
// says how many stay parked.
func Retry(ctx context.Context, s *store.Store, ids []int64, out io.Writer) error {
	var stay int
	err := each(ctx, s, ids, func(d store.DeadLetter) error {
		obstacle, err := retry(ctx, s, d)
		if err != nil {
			return err
		}
		if obstacle != "" {
			stay++
			fmt.Fprintf(out, "%d stays parked: %s\n", d.ID, obstacle)
			return nil
		}
		fmt.Fprintf(out, "%d is stored\n", d.ID)
		return s.DeleteDeadLetter(ctx, d.ID)
	})
	if err == nil && stay > 0 {
		err = fmt.Errorf("dead letters that stay parked: %d", stay)
	}
	return err
}

func retry(ctx context.Context, s *store.Store, d store.DeadLetter) (obstacle string, err error) {
	entry := issuance.Excerpt(&issuance.Coupon{ID: d.CouponID, UID: d.CouponUID}, d.Epoch, d.Issuance)
	entry.Fence = 0
	if d.Source != "" {
		var undecodable error
		if entry, undecodable = kafka.Decode(s.Deployment, d.Payload); undecodable != nil {
			return undecodable.Error(), nil
		}
	}
	written, err := s.Write(ctx, []*issuance.Entry{entry})
	if err != nil || written.Results[0] == issuance.Stored {
		return "", err
	}
	return "the store still refuses it", nil
}

// Discard deletes the given dead letters.
func Discard(ctx context.Context, s *store.Store, ids []int64, out io.Writer) error {
	if len(ids) == 0 {
		return nil
	}
	return each(ctx, s, ids, func(d store.DeadLetter) error {
		fmt.Fprintf(out, "%d is discarded\n", d.ID)
		return s.DeleteDeadLetter(ctx, d.ID)
	})
}
