package gate

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"coupond/issuance"
)

// holdersStep is roughly how many holders one step of a scan reads.
const holdersStep = 2000

var holdersScript = newScript[holdersArgs, holdersReply]("holders")

type holdersArgs struct {
	Cursor string `lua:"cursor"`
	Count  int64  `lua:"count"`
}

type holdersReply struct {
	// Cursor is "0" after the last step.
	Cursor string `lua:"cursor"`
	// Holders is user, value, user, value, ...
	Holders []string `lua:"holders"`
}

// Holders scans a gate's holders in steps. It yields every holder who is there
// throughout, and may yield one more than once.
func (g *Gate) Holders(ctx context.Context, c *issuance.Coupon) iter.Seq2[[]issuance.Issuance, error] {
	return func(yield func([]issuance.Issuance, error) bool) {
		for cursor := "0"; ; {
			holders, next, err := g.scanHolders(ctx, c, cursor)
			if !yield(holders, err) || err != nil || next == "0" {
				return
			}
			cursor = next
		}
	}
}

func (g *Gate) scanHolders(ctx context.Context, c *issuance.Coupon, cursor string) (_ []issuance.Issuance, next string, _ error) {
	reply, err := holdersScript.run(ctx, g, c, holdersArgs{Cursor: cursor, Count: holdersStep})
	if err != nil {
		return nil, "", err
	}
	holders := make([]issuance.Issuance, 0, len(reply.Holders)/2)
	for pair := range slices.Chunk(reply.Holders, 2) {
		held, err := parseHolder(c.ID, pair[0], pair[1])
		if err != nil {
			return nil, "", err
		}
		holders = append(holders, held)
	}
	return holders, reply.Cursor, nil
}

// formatHolder returns what the gate keeps for a holder: "serial issued_at expires_at".
func formatHolder(held issuance.Issuance) string {
	b := strconv.AppendInt(make([]byte, 0, 48), held.Serial, 10)
	b = strconv.AppendInt(append(b, ' '), int64(held.IssuedAt), 10)
	b = strconv.AppendInt(append(b, ' '), int64(held.ExpiresAt), 10)
	return string(b)
}

// isHolderValue tells what [formatHolder] returns from the name of a code.
func isHolderValue(text string) bool { return strings.Contains(text, " ") }

func parseHolder(couponID int64, user, value string) (issuance.Issuance, error) {
	serial, times, _ := strings.Cut(value, " ")
	issuedAt, expiresAt, _ := strings.Cut(times, " ")
	held := issuance.Issuance{CouponID: couponID, UserID: user}
	err := errors.Join(parseInt(serial, &held.Serial), parseInt(issuedAt, &held.IssuedAt), parseInt(expiresAt, &held.ExpiresAt))
	return held, err
}

func parseInt[T ~int64](digits string, into *T) error {
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return fmt.Errorf("redis: the gate's state is damaged: %w", err)
	}
	*into = T(n)
	return nil
}
