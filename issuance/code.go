package issuance

import (
	"errors"
	"fmt"
)

// Code names how a request ended. Clients branch on it.
type Code string

// The ways in which a claim can end.
const (
	Issued         Code = "ISSUED"
	AlreadyIssued  Code = "ALREADY_ISSUED"
	Revoked        Code = "REVOKED"
	NotStarted     Code = "NOT_STARTED"
	Ended          Code = "ENDED"
	Paused         Code = "PAUSED"
	SoldOut        Code = "SOLD_OUT"
	QueueFull      Code = "QUEUE_FULL"
	Recovering     Code = "RECOVERING"
	Unavailable    Code = "UNAVAILABLE"
	OutcomeUnknown Code = "OUTCOME_UNKNOWN"
	CouponNotFound Code = "COUPON_NOT_FOUND"
	RateLimited    Code = "RATE_LIMITED"
)

// The refusals of other requests.
const (
	InvalidRequest   Code = "INVALID_REQUEST"
	NotIssued        Code = "NOT_ISSUED"
	AlreadyRedeemed  Code = "ALREADY_REDEEMED"
	OrderReleased    Code = "ORDER_RELEASED"
	Expired          Code = "EXPIRED"
	TotalBelowIssued Code = "TOTAL_BELOW_ISSUED"
	KeyTaken         Code = "KEY_TAKEN"
	VersionMismatch  Code = "VERSION_MISMATCH"
	HoldMismatch     Code = "HOLD_MISMATCH"
)

// Refusal is an error whose code and detail are fit to show to the caller. Any
// other error means that a server could not be used, and stays in the log.
type Refusal struct {
	Code   Code
	Detail string
	// Cause is for the log alone.
	Cause error
}

// Refuse returns a [Refusal].
func Refuse(code Code, detail string) error { return &Refusal{Code: code, Detail: detail} }

// Invalid returns the refusal of a field that breaks a rule.
func Invalid(field, rule string) error { return Refuse(InvalidRequest, field+" "+rule) }

// Unknown marks cause as having struck after a change was sent, so that the
// change may have been made.
func Unknown(cause error) error {
	return &Refusal{Code: OutcomeUnknown, Detail: "the request may have taken effect; ask again", Cause: cause}
}

// NotChanged turns an [Unknown] error into [Unavailable]. It is for a step that does
// not itself make the change that the caller asked for, so that a lost reply leaves
// no doubt about that change.
func NotChanged(err error) error {
	if CodeOf(err) != OutcomeUnknown {
		return err
	}
	return &Refusal{Code: Unavailable, Detail: "a server did not answer; nothing was changed", Cause: err}
}

func (r *Refusal) Error() string {
	if r.Cause != nil {
		return fmt.Sprintf("%s: %v", r.Code, r.Cause)
	}
	return fmt.Sprintf("%s: %s", r.Code, r.Detail)
}

func (r *Refusal) Unwrap() error { return r.Cause }

// CodeOf returns the code of a [Refusal], "" for nil, and [Unavailable] for any
// other error.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Code
	}
	return Unavailable
}
