package bench

import (
	"context"
	"slices"
	"strings"

	"coupond/test/bench/baseline"
)

// The workloads. docs/benchmarks.md describes each.
const (
	sellOut          = "sell-out"
	refuseArchived   = "archived"
	refuseNotStarted = "not-started"
	refuseEnded      = "ended"
	refusePaused     = "paused"
	refuseHolder     = "already-issued"

	allWin          = "all-win"
	allWinCommit    = "all-win-commit"
	hundredCoupons  = "100-coupons"
	manyCoupons     = "1000-coupons"
	manyCouponsRead = "1000-coupons-read"
	burst           = "burst"

	drop         = "drop"
	dropWallet   = "drop-wallet"
	dropRedeem   = "drop-redeem"
	steadyWallet = "steady-wallet"

	wallet        = "wallet"
	walletItem    = "wallet-item"
	walletFull    = "wallet-20"
	walletBacklog = "wallet-backlog"

	redeem       = "redeem"
	release      = "release"
	redeemSpread = "redeem-1000"

	killNine  = "kill-9"
	leaseEnds = "lease"
	serials   = "serials"
)

// runner sets a fresh deployment up, loads it and checks it.
type runner func(*session, context.Context) (figures, error)

// workload is one thing to measure strategies under.
type workload struct {
	name   string
	run    runner
	suits  func(strategy) bool
	tuning tuning
	// headline is the figure that progress shows, if that is not colAnswers.
	headline column
	// constantRate marks an open loop, which lasts for --burst-duration.
	constantRate bool
	// once marks a workload that is run in the first round only.
	once bool
}

func anyStrategy(strategy) bool { return true }

func noStrategy(strategy) bool { return false }

// coupondAnd suits coupond, whatever its queue, and the named baselines.
func coupondAnd(baselines ...string) func(strategy) bool {
	return func(s strategy) bool { return s.isCoupond() || slices.Contains(baselines, s.name) }
}

var onlyCoupond = strategy.isCoupond

// workloads is the order of a round. Those that a target compares are close together,
// because the machine's speed drifts.
var workloads = []workload{
	{name: sellOut, run: (*session).soldOutClaims, suits: anyStrategy},
	{name: refuseArchived, run: (*session).archivedClaims, suits: onlyCoupond},
	{name: refuseNotStarted, run: refusedClaims(notStarted, startLater), suits: onlyCoupond},
	{name: refuseEnded, run: refusedClaims(ended, endEarlier), suits: onlyCoupond},
	{name: refusePaused, run: refusedClaims(paused, pause), suits: onlyCoupond},
	{name: refuseHolder, run: (*session).holdersClaims, suits: onlyCoupond},

	{name: allWin, run: winningClaims(1), suits: anyStrategy},
	{name: allWinCommit, run: winningClaims(1), suits: onlyCoupond, tuning: tuning{args: []string{"--durability=commit"}}},
	{name: hundredCoupons, run: winningClaims(100), suits: coupondAnd(baseline.PerRequest)},
	{name: manyCoupons, run: winningClaims(manyCouponsCount), suits: strategy.stores},
	{name: manyCouponsRead, run: (*session).claimsBesideReaders, suits: onlyCoupond},
	{name: burst, run: (*session).burstOfClaims, suits: anyStrategy, constantRate: true},

	{name: drop, run: drops(nil), suits: onlyCoupond, headline: colSeconds},
	{name: dropWallet, run: drops(openWallet), suits: onlyCoupond, headline: colSeconds},
	{name: dropRedeem, run: drops(redeemWin), suits: onlyCoupond, headline: colSeconds},
	{name: steadyWallet, run: (*session).steadyWins, suits: onlyCoupond, tuning: shortQueue, constantRate: true},

	{name: wallet, run: wallets(1), suits: coupondAnd(baseline.NoOp)},
	{name: walletItem, run: (*session).walletItems, suits: onlyCoupond},
	{name: walletBacklog, run: (*session).backloggedWallets, suits: onlyCoupond},
	{name: walletFull, run: wallets(20), suits: onlyCoupond},

	{name: redeem, run: redeems(1), suits: coupondAnd(baseline.NoOp)},
	{name: release, run: (*session).releases, suits: onlyCoupond},
	{name: redeemSpread, run: redeems(manyCouponsCount), suits: onlyCoupond},

	{name: killNine, run: (*session).killed, suits: strategy.stores, headline: colWins, once: true},
	{
		name: leaseEnds, run: (*session).outlivedLease, suits: strategy.isLock, headline: colWins, once: true,
		tuning: tuning{lease: shortLease, stall: stallUnderLock},
	},
	// It compares sources of serials and not strategies, so it has no trials.
	{name: serials, suits: noStrategy},
}

// workloadNamed returns the zero workload for an unknown name.
func workloadNamed(name string) workload {
	if i := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name }); i >= 0 {
		return workloads[i]
	}
	return workload{}
}

// WorkloadNames lists the workloads, for the help text.
func WorkloadNames() string {
	names := make([]string, len(workloads))
	for i, w := range workloads {
		names[i] = w.name
	}
	return strings.Join(names, ", ")
}
