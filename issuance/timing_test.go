package issuance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheCoupledDurationsFitTogether(t *testing.T) {
	for _, rule := range []struct {
		shorter, longer time.Duration
		soThat          string
	}{
		{ClaimWait + 500*time.Millisecond, AnswerWithin, "a claim that has waited its longest is still answered in time"},
		{KeyWait + ClaimWait, AnswerWithin, "so is a batch, whose wait starts once its body is read"},
		{KeyWait + LookupWait, ShedAfter, "a claim that waited for a key and for its coupon still goes to the gate"},
		{ShedAfter + LockWait, ClaimWait, "the last claim to be sent can still wait out a lock"},
		{ShedAfter + 2*ReplicaWait, ClaimWait, "it can wait for replicas, and then for the store"},
		{RedisTimeout, ClaimWait, "a dead connection is replaced within one claim's wait"},
		{ReplicaWait, RedisTimeout, "slow replicas do not look like a silent Redis"},

		{2 * PollEvery, FreshFor, "one slow poll does not make the cache stale"},
		{FreshFor, LookupWait, "a lookup outwaits a cache that has only just gone stale"},
		{FreshFor, LockWait / 2, "a locked change can tell every instance, and has as long again for its SQL"},
		{2 * BeatEvery, OutageAfter, "one lost beat is no outage"},
		{HeartbeatTimeout + PollEvery, FrozenAfter, "a silent store does not look like a frozen process, so claims go on"},
		{FrozenAfter + BeatEvery + PollEvery, InstanceLease, "an instance stops winning before the others give up on it"},
		{OutageAfter, InstanceLease, "an outage that could cost a peer its lease is noticed as one"},
		{LockWait, ChangeTimeout, "a change that requests still wait for is not given up"},
		{LockWait, LockLease, "requests never wait for a lock whose holder is known to be dead"},

		{10 * WriteLinger, SweepAfter, "the sweeper leaves a healthy queue's entries alone"},
		{OutageAfter, SweepAfter, "the sweeper knows of an outage before it blames a queue"},
		{2 * InstanceLease, StoreTimeout, "a call outlasts a frozen instance's row lock, and MySQL's own wait for a lock"},
	} {
		assert.Less(t, rule.shorter, rule.longer, "needed so that %s", rule.soThat)
	}
}
