package kafka

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"coupond/issuance"
)

const (
	// formatVersion rises only when a reader of the old format would misread the new.
	formatVersion = 1
	// maxNumber is the last integer that the gate's Lua, and many readers of JSON, keep exact.
	maxNumber = 1<<53 - 1
)

var couponUID = regexp.MustCompile(`^[0-9a-fA-F]{16}$`)

// message is the format that docs/kafka.md promises to other consumers.
type message struct {
	Version     int              `json:"version"`
	Deployment  string           `json:"deployment"`
	CouponID    int64            `json:"coupon_id"`
	CouponUID   string           `json:"coupon_uid"`
	Epoch       int64            `json:"epoch"`
	FirstSerial int64            `json:"first_serial"`
	IssuedAt    issuance.Instant `json:"issued_at"`
	ExpiresAt   issuance.Instant `json:"expires_at"`
	Users       []string         `json:"user_ids"`
}

// Encode returns the message that carries an entry.
func Encode(deployment string, e *issuance.Entry) []byte {
	// No value of these fields makes Marshal fail.
	payload, _ := json.Marshal(message{
		Version: formatVersion, Deployment: deployment,
		CouponID: e.CouponID, CouponUID: e.CouponUID, Epoch: e.Epoch, FirstSerial: e.FirstSerial,
		IssuedAt: e.IssuedAt, ExpiresAt: e.ExpiresAt, Users: e.Users,
	})
	return payload
}

// Decode returns the entry in a message of the deployment. It refuses whatever the
// store could not take, because the writer retries the store's errors for ever. The
// error is one short line, fit to be a dead letter's reason.
func Decode(deployment string, payload []byte) (*issuance.Entry, error) {
	if !utf8.Valid(payload) {
		// Unmarshal would replace the bad bytes, and so name another user.
		return nil, errors.New("the message is not UTF-8")
	}
	var m message
	err := json.Unmarshal(payload, &m)
	switch {
	// Another version may well have other types, and is then the better explanation.
	case m.Version != formatVersion && (err == nil || m.Version != 0):
		return nil, fmt.Errorf("the message has version %d, and only version %d is known", m.Version, formatVersion)
	case err != nil:
		return nil, fmt.Errorf("the message is not an entry in JSON: %.200s", err.Error())
	case m.Deployment != deployment:
		return nil, fmt.Errorf("the message belongs to deployment %.64q, not %q", m.Deployment, deployment)
	}
	if err := m.check(); err != nil {
		return nil, err
	}
	return &issuance.Entry{
		CouponID: m.CouponID, CouponUID: m.CouponUID, Epoch: m.Epoch, FirstSerial: m.FirstSerial,
		IssuedAt: m.IssuedAt, ExpiresAt: m.ExpiresAt, Users: m.Users,
	}, nil
}

func (m *message) check() error {
	switch {
	case len(m.Users) < 1 || len(m.Users) > issuance.MaxBatch:
		return fmt.Errorf("user_ids must hold from 1 to %d users", issuance.MaxBatch)
	case m.CouponID < 1:
		return errors.New("coupon_id must be positive")
	case !couponUID.MatchString(m.CouponUID):
		return errors.New("coupon_uid must be 16 hex digits")
	case m.Epoch < 0:
		return errors.New("epoch must not be negative")
	case m.FirstSerial < 1 || m.FirstSerial > maxNumber-int64(len(m.Users)-1):
		return fmt.Errorf("first_serial must keep every serial from 1 to %d", int64(maxNumber))
	case m.IssuedAt == 0:
		return errors.New("issued_at is required")
	}
	seen := make(map[string]bool, len(m.Users))
	for _, user := range m.Users {
		if err := issuance.CheckID("user_ids", user); err != nil {
			return err
		}
		if seen[user] {
			return errors.New("user_ids must not name a user twice")
		}
		seen[user] = true
	}
	return nil
}
