package bench

import (
	"context"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"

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
	allWinManaged   = "all-win-commit-no-aof"
	hundredCoupons  = "100-coupons"
	manyCoupons     = "1000-coupons"
	manyCouponsRead = "1000-coupons-read"
	burst           = "burst"

	drop         = "drop"
	dropWallet   = "drop-wallet"
	dropRedeem   = "drop-redeem"
	steadyWallet = "steady-wallet"

	crowdKeyed = "crowd"
	crowdHS256 = "crowd-hs256"
	crowdRS256 = "crowd-rs256"
	crowdES256 = "crowd-es256"

	wallet        = "wallet"
	walletItem    = "wallet-item"
	walletFull    = "wallet-20"
	walletToken   = "wallet-jwt"
	walletBacklog = "wallet-backlog"

	redeem       = "redeem"
	release      = "release"
	redeemSpread = "redeem-1000"

	farSellOut   = "far-sell-out"
	farAllWin    = "far-all-win"
	farWallet    = "far-wallet"
	farRedeem    = "far-redeem"
	remoteCreate = "remote-create"
	remoteRedeem = "remote-redeem"

	reopen    = "reopen"
	audit     = "audit"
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
	// long marks a workload that lasts for --burst-duration.
	long bool
	// once marks a workload that is run in the first round only, because it looks for
	// a fault or is slow to set up.
	once bool
}

func anyStrategy(strategy) bool { return true }

func noStrategy(strategy) bool { return false }

// coupondAnd suits coupond, whatever its queue, and the named baselines.
func coupondAnd(baselines ...string) func(strategy) bool {
	return func(s strategy) bool { return s.isCoupond() || slices.Contains(baselines, s.name) }
}

var (
	onlyCoupond      = strategy.isCoupond
	withUsual        = coupondAnd(baseline.PerRequest)
	withUsualAndNoOp = coupondAnd(baseline.PerRequest, baseline.NoOp)

	// A baseline that waits on MySQL, and not on one coupon's row, gains from a wide pool.
	wide   = tuning{pool: widePool}
	far    = tuning{pool: widePool, distance: otherZone}
	remote = tuning{pool: widePool, distance: otherRegion}
)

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
	{name: allWinManaged, run: winningClaims(1), suits: onlyCoupond, tuning: tuning{args: []string{"--durability=commit"}, noAOF: true}},
	{name: hundredCoupons, run: winningClaims(100), suits: withUsual},
	{name: manyCoupons, run: winningClaims(manyCouponsCount), suits: strategy.stores},
	{name: manyCouponsRead, run: (*session).claimsBesideReaders, suits: onlyCoupond},
	{name: burst, run: (*session).burstOfClaims, suits: anyStrategy, long: true},

	{name: drop, run: drops(nil), suits: onlyCoupond, headline: colSeconds},
	{name: dropWallet, run: drops(openWallet), suits: onlyCoupond, headline: colSeconds},
	{name: dropRedeem, run: drops(redeemWin), suits: onlyCoupond, headline: colSeconds},
	{name: steadyWallet, run: (*session).steadyWins, suits: onlyCoupond, tuning: shortQueue, long: true},

	{name: crowdKeyed, run: (*session).crowdOfClaims, suits: onlyCoupond},
	{name: crowdHS256, run: (*session).crowdOfClaims, suits: onlyCoupond, tuning: tuning{tokens: jwt.SigningMethodHS256}},
	{name: crowdES256, run: (*session).crowdOfClaims, suits: onlyCoupond, tuning: tuning{tokens: jwt.SigningMethodES256}},
	{name: crowdRS256, run: (*session).crowdOfClaims, suits: onlyCoupond, tuning: tuning{tokens: jwt.SigningMethodRS256}},

	{name: walletItem, run: (*session).walletItems, suits: withUsual, tuning: wide},
	{name: wallet, run: wallets(1), suits: withUsualAndNoOp, tuning: wide},
	{name: walletBacklog, run: (*session).backloggedWallets, suits: onlyCoupond},
	{name: walletToken, run: (*session).walletsByToken, suits: onlyCoupond, tuning: tuning{tokens: jwt.SigningMethodHS256}},
	{name: walletFull, run: wallets(20), suits: withUsual, tuning: wide},

	{name: release, run: (*session).releases, suits: withUsual, tuning: wide},
	{name: redeem, run: redeems(1), suits: withUsualAndNoOp, tuning: wide},
	{name: redeemSpread, run: redeems(manyCouponsCount), suits: onlyCoupond},

	{name: farSellOut, run: (*session).soldOutClaims, suits: withUsual, tuning: far},
	{name: farAllWin, run: winningClaims(1), suits: withUsual, tuning: far},
	{name: farWallet, run: wallets(1), suits: withUsual, tuning: far},
	{name: farRedeem, run: redeems(1), suits: withUsual, tuning: far},
	{name: remoteCreate, run: (*session).creates, suits: onlyCoupond, tuning: remote, long: true, once: true},
	{name: remoteRedeem, run: redeems(1), suits: withUsual, tuning: remote, long: true, once: true},

	{name: reopen, run: (*session).reopen, suits: onlyCoupond, headline: colSeconds, once: true},
	{name: audit, run: (*session).audits, suits: strategy.canEmbed, tuning: tuning{embedded: true}, headline: colSeconds, once: true},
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
