package issuance

import (
	"fmt"
	"reflect"
	"strings"
)

// Limits on a coupon's terms.
const (
	MaxTotal         = 100_000_000
	MaxValidityDays  = 36_500
	MaxMetadataBytes = 16 << 10
)

// Access says who may see and claim a coupon.
type Access string

// The kinds of access.
const (
	AccessBackend Access = "backend" // hidden from users
	AccessUser    Access = "user"
	AccessPublic  Access = "public" // anyone may also read it
)

// Terms are the part of a coupon that an operator sets. Zero values mean "none".
//
// The tags are all that the API, the store and history know of a term. A new one
// needs a field here, any rule in [Terms.Check], a column and a place in openapi.yaml.
type Terms struct {
	Key          Text    `json:"key" db:"coupon_key"`
	Name         string  `json:"name" db:"name"`
	Total        int64   `json:"total_quantity" db:"total_quantity"`
	Access       Access  `json:"access" db:"access"`
	StartsAt     Instant `json:"starts_at" db:"starts_at"`
	EndsAt       Instant `json:"ends_at" db:"ends_at"`
	ValidityDays Number  `json:"validity_days" db:"validity_days"`
	ValidUntil   Instant `json:"valid_until" db:"valid_until"`
	Paused       bool    `json:"paused" db:"paused"`
	Metadata     Object  `json:"metadata" db:"metadata"`
}

// Check returns an [InvalidRequest] refusal for the first rule that t breaks.
func (t *Terms) Check() error {
	if err := checkText("name", t.Name, MaxNameBytes); err != nil {
		return err
	}
	if err := checkKey(string(t.Key)); err != nil {
		return err
	}
	if err := t.CheckRanges(); err != nil {
		return err
	}
	switch {
	case t.Access != AccessBackend && t.Access != AccessUser && t.Access != AccessPublic:
		return Invalid("access", `must be "backend", "user" or "public"`)
	case t.EndsAt.Reached(t.StartsAt):
		return Invalid("ends_at", "must be after starts_at")
	case t.ValidUntil.Reached(t.StartsAt):
		return Invalid("valid_until", "must be after starts_at")
	case len(t.Metadata) > MaxMetadataBytes:
		return Invalid("metadata", fmt.Sprintf("must be at most %d bytes long", MaxMetadataBytes))
	case !t.Metadata.valid():
		return Invalid("metadata", "must be a JSON object in UTF-8")
	}
	return nil
}

// CheckRanges is the part of [Terms.Check] that holds each number within its range.
func (t *Terms) CheckRanges() error {
	switch {
	case t.Total < 1 || t.Total > MaxTotal:
		return Invalid("total_quantity", fmt.Sprintf("must be a whole number from 1 to %d", MaxTotal))
	case t.ValidityDays < 0 || t.ValidityDays > MaxValidityDays:
		return Invalid("validity_days", fmt.Sprintf("must be a whole number from 1 to %d", MaxValidityDays))
	}
	return nil
}

// checkKey makes sure that a key can be used in a URL in place of an ID.
func checkKey(key string) error {
	switch {
	case key == "":
		return nil
	case IsNumber(key):
		return Invalid("key", "must not be all digits, which would read as an ID")
	case strings.Contains(key, "/") || key == "." || key == "..":
		return Invalid("key", `must fit one segment of a URL: no "/", and not "." or ".."`)
	}
	return CheckID("key", key)
}

// IsNumber reports whether a reference to a coupon is an ID and not a key.
func IsNumber(ref string) bool {
	return ref != "" && !strings.ContainsFunc(ref, func(r rune) bool { return r < '0' || r > '9' })
}

// EndedBy reports whether claims have ended. They do at ValidUntil too, since a later
// issuance would already have expired.
func (t *Terms) EndedBy(now Instant) bool { return t.EndsAt.Reached(now) || t.ValidUntil.Reached(now) }

// Same reports whether two sets of terms are alike. The order of the metadata's
// keys does not count, since many JSON libraries do not keep it.
func (t Terms) Same(other Terms) bool {
	t.Metadata, other.Metadata = t.Metadata.sorted(), other.Metadata.sorted()
	return reflect.DeepEqual(t, other)
}

// Coupon is an offer with a stock and a time window. A *Coupon is shared
// between goroutines and never changed: an edit makes a new one.
type Coupon struct {
	ID int64 `db:"id"`
	// UID is random. It tells this coupon from another that had the same ID, as
	// happens after the store is restored from a backup.
	UID string `db:"uid"`
	Terms
	Archived bool `db:"archived"`
	// Version rises with every edit.
	Version int64 `db:"version"`
	// Epoch rises with every recovery. A gate of a lower epoch decides nothing.
	Epoch int64 `db:"epoch"`
	// LoadedEpoch is the last epoch in which the gate was loaded from the store.
	// It is behind Epoch while a recovery is due.
	LoadedEpoch int64 `db:"load_epoch"`
	// Home names the Redis, and the data in it, into which the gate was last loaded. It
	// is empty while the gate is moving to another. A Redis that has been flushed,
	// restarted or failed over is another home.
	Home Text `db:"home"`
	// Freed says that the coupon is archived and its gate is deleted from Redis.
	Freed bool `db:"freed"`
}

// MovedSince reports whether the coupon has been edited or recovered since it was from.
func (c *Coupon) MovedSince(from *Coupon) bool {
	return c.Epoch != from.Epoch || c.Version != from.Version
}

// State is where a coupon stands in its life.
type State string

// The states of a coupon.
const (
	StateScheduled State = "scheduled"
	StateOpen      State = "open"
	StatePaused    State = "paused"
	StateSoldOut   State = "sold_out"
	StateEnded     State = "ended"
	StateArchived  State = "archived"
)

// CouponView is a coupon with its count at one moment.
type CouponView struct {
	*Coupon
	Issued int64
	Now    Instant
	// OnHold says that the deployment is on hold, which pauses every coupon.
	OnHold bool
}

// Remaining returns the stock that is left.
func (v CouponView) Remaining() int64 { return max(v.Total-v.Issued, 0) }

// State returns the coupon's state, checking in the same order as the gate.
func (v CouponView) State() State {
	switch {
	case v.Archived:
		return StateArchived
	case v.Now < v.StartsAt:
		return StateScheduled
	case v.EndedBy(v.Now):
		return StateEnded
	case v.Paused || v.OnHold:
		return StatePaused
	case v.Remaining() == 0:
		return StateSoldOut
	}
	return StateOpen
}
