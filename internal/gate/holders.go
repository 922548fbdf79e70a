package gate

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"coupond/issuance"
)

// revokedSuffix ends the value of a holder who is revoked.
const revokedSuffix = " revoked"

// Holder is a member of a gate's duplicate set.
type Holder struct {
	issuance.Issuance
	Revoked bool
}

// HolderOf returns what the gate keeps of a row.
func HolderOf(row issuance.Holding) Holder {
	return Holder{Issuance: row.Issuance, Revoked: row.Status == issuance.StatusRevoked}
}

// outcome is the answer to the holder's claim. The holders from serial pendingFrom on,
// if that is not 0, may still lack a row.
func (h Holder) outcome(pendingFrom int64) issuance.Outcome {
	if h.Revoked {
		return issuance.Outcome{Code: issuance.Revoked}
	}
	pending := pendingFrom > 0 && h.Serial >= pendingFrom
	return issuance.Outcome{Code: issuance.AlreadyIssued, Issuance: h.Issuance, Pending: pending}
}

// formatHolder returns what the gate keeps for a holder: "serial issued_at expires_at".
func formatHolder(held Holder) string {
	b := strconv.AppendInt(make([]byte, 0, 48), held.Serial, 10)
	b = strconv.AppendInt(append(b, ' '), int64(held.IssuedAt), 10)
	b = strconv.AppendInt(append(b, ' '), int64(held.ExpiresAt), 10)
	if held.Revoked {
		b = append(b, revokedSuffix...)
	}
	return string(b)
}

// isHolderValue tells what [formatHolder] returns from the name of a code.
func isHolderValue(text string) bool { return strings.Contains(text, " ") }

func parseHolder(couponID int64, user, value string) (Holder, error) {
	value, revoked := strings.CutSuffix(value, revokedSuffix)
	serial, times, _ := strings.Cut(value, " ")
	issuedAt, expiresAt, _ := strings.Cut(times, " ")
	held := Holder{Issuance: issuance.Issuance{CouponID: couponID, UserID: user}, Revoked: revoked}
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
