package bench

import (
	"strings"

	"coupond/test/bench/baseline"
)

// cell names one figure of a run.
type cell struct {
	workload, strategy string
	column             column
}

func ours(workload string, c column) cell      { return cell{workload, coupond, c} }
func answersOf(workload, strategy string) cell { return cell{workload, strategy, colAnswers} }

// in returns the figure at the strategy's fastest pool size, or NaN if it was not measured.
func (c cell) in(rows []row, connections int) float64 {
	var best figures
	for _, r := range rows {
		if r.connections == connections && r.workload.name == c.workload && r.strategy.name == c.strategy &&
			(best == nil || r.figures[colAnswers] > best[colAnswers]) {
			best = r.figures
		}
	}
	return best.get(c.column)
}

// goal is a line of the table of targets: a figure, or its ratio to another.
type goal struct {
	what    string
	of      cell
	against cell   // zero for a figure by itself
	unit    string // a ratio is in "x" or "%"
	target  target
}

// versus holds coupond's answers against a baseline's under the same workload.
func versus(workload, strategy, unit string, t target) goal {
	return goal{workload + " answers, against " + strategy, answersOf(workload, coupond), answersOf(workload, strategy), unit, t}
}

// ofNoOp holds coupond's answers against those of no-op under a workload that runs nearby.
func ofNoOp(workload, nearby string, t target) goal {
	return goal{workload + " answers, against no-op", answersOf(workload, coupond), answersOf(nearby, baseline.NoOp), "%", t}
}

// beside holds a figure of coupond's against its own under another workload.
func beside(workload, other string, c column, unit string, t target) goal {
	return goal{workload + " " + strings.TrimSuffix(string(c), "/s") + ", against " + other, ours(workload, c), ours(other, c), unit, t}
}

// alone is a figure of coupond's by itself.
func alone(workload string, c column, t target) goal {
	return goal{what: workload + " " + string(c), of: ours(workload, c), target: t}
}

// storedVersus holds the rows that coupond stores against a baseline's figure.
func storedVersus(workload, strategy string, c column, unit string, t target) goal {
	return goal{workload + " stored rows, against " + strategy + "'s " + string(c), ours(workload, colRows), cell{workload, strategy, c}, unit, t}
}

func kafkaShare(workload string) goal {
	return goal{workload + " answers, kafka against channel", answersOf(workload, coupondKafka), answersOf(workload, coupond), "%", atLeast(70)}
}

var noTarget target

var goals = []goal{
	versus(sellOut, baseline.PerRequest, "x", atLeast(2)),
	versus(sellOut, baseline.Textbook, "x", atLeast(4)),
	versus(sellOut, baseline.NoOp, "%", atLeast(80)),
	kafkaShare(sellOut),
	ofNoOp(refuseArchived, sellOut, atLeast(70)),
	ofNoOp(refuseNotStarted, sellOut, atLeast(70)),
	ofNoOp(refuseEnded, sellOut, atLeast(70)),
	ofNoOp(refusePaused, sellOut, atLeast(70)),
	ofNoOp(refuseHolder, sellOut, atLeast(70)),

	versus(allWin, baseline.PerRequest, "x", atLeast(2)),
	storedVersus(allWin, baseline.PerRequest, colRows, "x", atLeast(100)),
	storedVersus(allWin, baseline.NoOp, colAnswers, "%", atLeast(55)),
	alone(allWin, colBacklogGrowth, atMost(5)),
	kafkaShare(allWin),
	beside(allWinCommit, allWin, colAnswers, "%", atLeast(80)),
	beside(allWinManaged, allWin, colAnswers, "%", noTarget),
	versus(hundredCoupons, baseline.PerRequest, "x", atLeast(1.3)),
	storedVersus(hundredCoupons, baseline.PerRequest, colAnswers, "x", noTarget),
	alone(hundredCoupons, colLost, atMost(0)),
	versus(manyCoupons, baseline.PerRequest, "x", atLeast(1.3)),
	storedVersus(manyCoupons, baseline.PerRequest, colAnswers, "x", noTarget),
	alone(manyCoupons, colLost, atMost(0)),
	beside(manyCouponsRead, manyCoupons, colAnswers, "%", noTarget),
	alone(manyCouponsRead, colReads, noTarget),
	alone(manyCouponsRead, colErrors, atMost(0)),

	{"burst win p99, against textbook", ours(burst, colWinP99), cell{burst, baseline.Textbook, colWinP99}, "x", atMost(0.5)},
	alone(burst, colWinP99, atMost(26)),

	beside(dropWallet, drop, colSeconds, "x", atMost(2.5)),
	alone(dropWallet, colErrors, atMost(0)),
	alone(dropWallet, colCommits, atMost(99)),
	beside(dropRedeem, drop, colSeconds, "x", atMost(6)),
	alone(dropRedeem, colErrors, atMost(0)),
	alone(dropRedeem, colCommits, noTarget),
	alone(steadyWallet, colErrors, atMost(0)),
	alone(steadyWallet, colBacklogGrowth, atMost(5)),

	beside(crowdHS256, crowdKeyed, colAnswers, "%", atLeast(70)),
	beside(crowdRS256, crowdKeyed, colAnswers, "%", noTarget),
	beside(crowdES256, crowdKeyed, colAnswers, "%", noTarget),

	ofNoOp(wallet, wallet, atLeast(45)),
	versus(wallet, baseline.PerRequest, "x", atLeast(3)),
	ofNoOp(walletItem, wallet, atLeast(45)),
	versus(walletItem, baseline.PerRequest, "x", atLeast(3)),
	beside(walletBacklog, wallet, colAnswers, "%", atLeast(50)),
	alone(walletBacklog, colErrors, atMost(0)),
	ofNoOp(walletToken, wallet, noTarget),
	ofNoOp(walletFull, wallet, noTarget),
	versus(walletFull, baseline.PerRequest, "x", noTarget),

	ofNoOp(redeem, redeem, atLeast(12)),
	versus(redeem, baseline.PerRequest, "x", atLeast(3)),
	ofNoOp(release, redeem, atLeast(12)),
	versus(release, baseline.PerRequest, "x", atLeast(3)),
	ofNoOp(redeemSpread, redeem, atLeast(12)),

	versus(farSellOut, baseline.PerRequest, "x", noTarget),
	versus(farAllWin, baseline.PerRequest, "x", noTarget),
	versus(farWallet, baseline.PerRequest, "x", noTarget),
	versus(farRedeem, baseline.PerRequest, "x", noTarget),
	alone(remoteCreate, colAlone, noTarget),
	alone(remoteCreate, colAnswers, noTarget),
	alone(remoteCreate, colP99, noTarget),
	alone(remoteCreate, colErrors, atMost(0)),
	alone(remoteRedeem, colAnswers, noTarget),
	versus(remoteRedeem, baseline.PerRequest, "x", noTarget),
	alone(remoteRedeem, colP99, noTarget),
	alone(remoteRedeem, colErrors, atMost(0)),

	alone(reopen, colSeconds, atMost(3)),
	alone(reopen, colCoupons, atLeast(10_000)),
	alone(audit, colSeconds, atMost(2)),
	// Linear time gives 1. Quadratic time gives 3.3 at 1,000,000 holders.
	{what: "audit time a holder, at --holders against 300,000", of: ours(audit, colCostGrowth), unit: "x", target: atMost(1.5)},
}

func targets(rows []row, connections int) []finding {
	findings := make([]finding, len(goals))
	for i, g := range goals {
		value := g.of.in(rows, connections)
		if g.against != (cell{}) {
			value /= g.against.in(rows, connections)
		}
		if g.unit == "%" {
			value *= 100
		}
		findings[i] = finding{g.what, value, g.unit, g.target}
	}
	return findings
}
