package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/gate/redisconn"
	"coupond/issuance"
	"coupond/test/testbed"
)

// claimTogether has a user claim each coupon, all in one EVALSHA. It returns each claim's
// result, or the code of its error.
func claimTogether(t *testing.T, g *Gate, user string, coupons ...*issuance.Coupon) (results []string) {
	replies := make([]claimReply, len(coupons))
	var calls []*scriptCall
	for i, c := range coupons {
		calls = append(calls, claimScript.newCall(g, c, claimArgs{Slots: 1, Users: []string{user}}, &replies[i]))
	}
	require.Len(t, g.joinCalls("", calls), 1)
	server, err := g.cfg.Redis.Primary(t.Context(), calls[0].keys[0])
	require.NoError(t, err)
	g.execPipeline(link{server: server}, calls)
	for i, call := range calls {
		if call.err != nil {
			results = append(results, string(issuance.CodeOf(call.err)))
		} else {
			results = append(results, replies[i].Results[0])
		}
	}
	return results
}

func pendingCoupons(t *testing.T, g *Gate, user string) []int64 {
	pending, err := g.PendingOf(t.Context(), []string{user})
	require.NoError(t, err)
	return pending.Coupons[user]
}

func TestACallThatFailsSparesThoseThatShareItsScript(t *testing.T) {
	onBoth(t, func(t *testing.T, g *Gate) {
		first, damaged, last := opened(t, g, 1, ten), opened(t, g, 2, ten), opened(t, g, 12, ten)
		require.NoError(t, g.cfg.Redis.Commands.Set(t.Context(), g.keys.gate(damaged.ID, damaged.UID)[1], "no hash", 0).Err())
		assert.Equal(t, []string{"ISSUED", "OUTCOME_UNKNOWN", "ISSUED"}, claimTogether(t, g, "ann", first, damaged, last))
		assert.Equal(t, []int64{1, 12}, pendingCoupons(t, g, "ann"))

		require.NoError(t, g.Confirm(t.Context(), ledgerOf(t, g, first)))
		assert.Equal(t, []int64{12}, pendingCoupons(t, g, "ann"))
	})
}

func TestAFullRedisStillAnswersTheRefusalsThatShareAScriptWithAWin(t *testing.T) {
	server := testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true})
	g := gateAt(t, server.URL(), redisconn.Memory)
	open, paused := opened(t, g, 1, ten), opened(t, g, 2, issuance.Terms{Total: 10, Paused: true})
	require.NoError(t, server.Client().ConfigSet(t.Context(), "maxmemory", "1").Err())
	assert.Equal(t, []string{"PAUSED", "UNAVAILABLE", "PAUSED", "UNAVAILABLE"}, claimTogether(t, g, "ann", paused, open, paused, open))
	assert.Empty(t, pendingCoupons(t, g, "ann"))
	assert.Empty(t, ledgerOf(t, g, open))
}
