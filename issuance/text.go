package issuance

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on users' text, in bytes.
const (
	MaxIDBytes     = 128 // user IDs, order IDs and keys
	MaxNameBytes   = 600
	MaxReasonBytes = 3000
)

// CheckID checks a user or order ID, which is then compared byte for byte.
func CheckID(field, id string) error {
	if err := checkText(field, id, MaxIDBytes); err != nil {
		return err
	}
	if strings.ContainsFunc(id, unicode.IsControl) {
		return Invalid(field, "must not contain control characters")
	}
	if strings.TrimSpace(id) != id {
		return Invalid(field, "must not start or end with a space")
	}
	return nil
}

// CheckReason checks the reason given for a revocation, which may be empty.
func CheckReason(reason string) error {
	if reason == "" {
		return nil
	}
	return checkText("reason", reason, MaxReasonBytes)
}

func checkText(field, text string, maxBytes int) error {
	switch {
	case text == "":
		return Invalid(field, "is required")
	case len(text) > maxBytes:
		return Invalid(field, fmt.Sprintf("must be at most %d bytes long", maxBytes))
	case !utf8.ValidString(text):
		return Invalid(field, "must be UTF-8")
	}
	return nil
}
