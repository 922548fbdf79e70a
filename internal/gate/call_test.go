package gate

import (
	"errors"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"

	"coupond/issuance"
)

func TestRedis6BeingFullIsNoUnknownOutcome(t *testing.T) {
	const preamble = "ERR Error running script (call to f_c3fe5ab6e9efffe5ceb681ce87a501f350670ef4): @user_script:1: "
	for message, want := range map[string]issuance.Code{
		"@user_script: 1: -OOM command not allowed when used memory > 'maxmemory'.": issuance.Unavailable,
		"WRONGTYPE Operation against a key holding the wrong kind of value":         issuance.OutcomeUnknown,
	} {
		err := new(scriptCall).readResult(redis.NewCmdResult(nil, errors.New(preamble+message)))
		assert.Equal(t, want, issuance.CodeOf(err), message)
	}
}
