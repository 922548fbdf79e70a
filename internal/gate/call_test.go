package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"coupond/issuance"
)

func TestRedis6BeingFullIsNoUnknownOutcome(t *testing.T) {
	for message, want := range map[string]issuance.Code{
		"@user_script: 1: -OOM command not allowed when used memory > 'maxmemory'.": issuance.Unavailable,
		"WRONGTYPE Operation against a key holding the wrong kind of value":         issuance.OutcomeUnknown,
	} {
		err := new(scriptCall).readResult(message)
		assert.Equal(t, want, issuance.CodeOf(err), message)
	}
}
