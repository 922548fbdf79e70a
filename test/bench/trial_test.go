package bench

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/bench/baseline"
	"coupond/test/testbed"
)

func TestMain(m *testing.M) {
	ServeIfAsked()
	testbed.Main(m)
}

// tiny runs a short trial on the test binary's shared MySQL.
func tiny(t *testing.T, workload, name string) figures {
	t.Helper()
	rig := &Rig{mysql: testbed.DatabaseFor(t).Server, out: io.Discard, log: t.Output(), started: time.Now()}
	t.Cleanup(rig.closeIssuers)
	f, err := rig.measure(t.Context(), trial{workload: workloadNamed(workload), strategy: strategyNamed(name), connections: 8, duration: minDuration, rounds: 1, coupons: 20})
	require.NoError(t, err)
	return f
}

func TestEveryStrategySellsOutAndOnlyNaiveMayOversell(t *testing.T) {
	for _, s := range strategies {
		if !s.stores() || s.name == coupondKafka {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			f := tiny(t, sellOut, s.name)
			assert.Contains(t, f, colSoldOutP99)
			assert.NotContains(t, f, colWinP99, "the timed part starts sold out")
			assert.Zero(t, f.get(colLost))
			if s.name != baseline.Naive {
				assert.Zero(t, f.get(colOversold))
			}
		})
	}
}

func TestWinsAreTimedAndStored(t *testing.T) {
	for _, workload := range []string{allWin, manyCoupons, burst} {
		t.Run(workload, func(t *testing.T) {
			f := tiny(t, workload, baseline.GateSync)
			assert.Contains(t, f, colWinP99)
			assert.Contains(t, f, colLastRow)
			assert.Zero(t, f.get(colLost))
		})
	}
	assert.Contains(t, tiny(t, allWin, baseline.NoOp), colWinP99)
}

// Each of these fails its trial on a wrong answer, or on an answer that changed no row.
func TestTheJourneyIsAnsweredTruly(t *testing.T) {
	for _, c := range []struct{ workload, strategy string }{
		{walletItem, baseline.PerRequest},
		{farWallet, baseline.PerRequest},
		{release, baseline.PerRequest},
		{dropRedeem, coupond},
		{steadyWallet, coupond},
		{refuseArchived, coupond},
		{crowdES256, coupond},
	} {
		t.Run(c.workload, func(t *testing.T) {
			f := tiny(t, c.workload, c.strategy)
			assert.Contains(t, f, colAnswers)
			assert.Zero(t, f[colLost])
			if !workloadNamed(c.workload).long { // a busy machine leaves an open loop's requests unsent
				assert.Zero(t, f.get(colErrors))
			}
		})
	}
}

func TestGatesThatAreCountedAsReopenedTakeClaims(t *testing.T) {
	assert.Contains(t, tiny(t, reopen, coupond), colSeconds)
}

func TestALockWhoseLeaseEndsOversellsUnlessAVersionIsBehindIt(t *testing.T) {
	alone := tiny(t, leaseEnds, baseline.RedisLock)
	assert.Positive(t, alone[colOversold])
	assert.Greater(t, alone[colWins], alone[colCounter])
	assert.Equal(t, figures{colWins: leaseStock, colCounter: leaseStock, colOversold: 0}, tiny(t, leaseEnds, baseline.RedisLockVersion))
}

func TestAKillLosesNoWinOfAStrategyThatKeepsThem(t *testing.T) {
	for _, name := range []string{baseline.Conditional, coupond} {
		t.Run(name, func(t *testing.T) {
			f := tiny(t, killNine, name)
			assert.Zero(t, f.get(colLost))
			assert.Zero(t, f.get(colOversold))
		})
	}
}
