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

// CheckNewID checks an ID that is about to be stored. A byte order mark or the like,
// copied along from a file, would make a second user who looks like the first. Look-ups
// use [CheckID], since the store may already hold such an ID.
func CheckNewID(field, id string) error {
	if err := CheckID(field, id); err != nil {
		return err
	}
	first, _ := utf8.DecodeRuneInString(id)
	last, _ := utf8.DecodeLastRuneInString(id)
	switch {
	case isInvisible(first):
		return Invalid(field, fmt.Sprintf("must not start with the invisible character %U", first))
	case isInvisible(last) && !endsInGlyphVariant(id):
		return Invalid(field, fmt.Sprintf("must not end with the invisible character %U", last))
	}
	return nil
}

func isInvisible(r rune) bool {
	const blankBraille = '\u2800'
	return r >= utf8.RuneSelf && (r == blankBraille ||
		unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
}

// endsInGlyphVariant reports whether the invisible end of a text only chooses how the
// character before it is drawn, as in a red heart, Scotland's flag or a variant of a kanji.
func endsInGlyphVariant(text string) bool {
	const firstTag, lastTag = '\U000E0020', '\U000E007F'
	base, _ := utf8.DecodeLastRuneInString(strings.TrimRightFunc(text, func(r rune) bool {
		return unicode.Is(unicode.Variation_Selector, r) || (firstTag <= r && r <= lastTag)
	}))
	return base >= utf8.RuneSelf && !isInvisible(base)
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
