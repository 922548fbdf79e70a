package chaos

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// The coupons of a made-up history. Only spring has winners to begin with.
const spring, autumn = 1, 2

func second(n int) time.Time { return time.Unix(int64(n), 0) }

func instant(at int) Span { return Span{second(at), second(at).Add(time.Millisecond)} }

type madeUp struct {
	History
	Store
}

// soundDrop has a plain win, a win whose reply was lost, and a refused user.
func soundDrop() *madeUp {
	m := &madeUp{}
	m.Created = []Terms{{Coupon: spring, Total: 2, Key: "spring"}, {Coupon: autumn, Key: "autumn"}}
	for _, terms := range m.Created {
		m.Coupons = append(m.Coupons, StoredCoupon{Terms: terms})
	}
	m.win(10, "ann", 1)
	m.tell(20, Claim, "bob", outcomeUnknown)
	m.tell(30, Claim, "cho", queueFull)
	m.store(m.tell(40, Claim, "bob", alreadyIssued).shows(2, 20))
	m.tell(50, Claim, "cho", soldOut)
	return m
}

// tell adds an answer about spring. What it returns is good until the next one is added.
func (m *madeUp) tell(at int, op Op, user, code string) *Answer {
	m.Answers = append(m.Answers, Answer{Request: Request{Op: op, Coupon: spring, User: user}, Span: instant(at), Code: code, Running: true})
	return &m.Answers[len(m.Answers)-1]
}

func (a *Answer) shows(serial int64, wonAt int) *Answer {
	a.Shown = &Holding{Issuance: Issuance{spring, a.User, serial, second(wonAt).UnixMilli()}}
	return a
}

func (a *Answer) until(at int) *Answer     { a.Ended = second(at); return a }
func (a *Answer) byKey(key string) *Answer { a.Coupon, a.Key = 0, key; return a }
func (a *Answer) inPerson() *Answer        { a.InPerson = true; return a }

func (m *madeUp) store(a *Answer) {
	m.Rows = append(m.Rows, Holding{Issuance: a.Shown.Issuance, Status: statusIssued})
	m.Coupons[0].Counter++
}

func (m *madeUp) win(at int, user string, serial int64) {
	m.store(m.tell(at, Claim, user, issued).shows(serial, at))
}

// loseRow takes ann's row away.
func (m *madeUp) loseRow() { m.Rows, m.Coupons[0].Counter = m.Rows[1:], m.Coupons[0].Counter-1 }

// try adds an edit that takes a second, and leaves the store as it is.
func (m *madeUp) try(at int, coupon int64, change Change, code string) {
	m.Edits = append(m.Edits, Edit{coupon, change, Span{second(at), second(at + 1)}, code})
}

func (m *madeUp) topUp(at int) {
	m.try(at, spring, Change{Total: new(int64(3))}, done)
	m.Coupons[0].Total = 3
}

// pause and hide last from one second to another.
func (m *madeUp) pause(from, to int) {
	m.try(from, spring, Change{Paused: new(true)}, done)
	m.try(to, spring, Change{Paused: new(false)}, done)
}

func (m *madeUp) hide(from, to int) {
	m.try(from, spring, Change{Hidden: new(true)}, done)
	m.try(to, spring, Change{Hidden: new(false)}, done)
}

func (m *madeUp) archive(at int) {
	m.try(at, spring, Change{Archived: new(true)}, done)
	m.Coupons[0].Archived = true
}

// moveKey takes spring's key from it at a second, and gives it to autumn five later.
func (m *madeUp) moveKey(at int) {
	m.try(at, spring, Change{Key: new("old")}, done)
	m.try(at+5, autumn, Change{Key: new("spring")}, done)
	m.Coupons[0].Key, m.Coupons[1].Key = "old", "spring"
}

// ann returns her holding with a status, and the order if one has redeemed it.
func ann(status, order string) Holding {
	return Holding{Issuance{spring, "ann", 1, second(10).UnixMilli()}, status, order}
}

// sees adds an answer that shows ann her holding.
func (m *madeUp) sees(at int, op Op, h Holding) *Answer {
	a := m.tell(at, op, "ann", done)
	a.Shown = &h
	return a
}

// redeem, release and revoke succeed for ann, and change her row.
func (m *madeUp) redeem(at int, order string) *Answer {
	m.Rows[0] = ann(statusRedeemed, order)
	a := m.sees(at, Redeem, m.Rows[0])
	a.Order = order
	return a
}

func (m *madeUp) release(at int, order string) {
	m.Rows[0] = ann(statusIssued, "")
	m.sees(at, Release, m.Rows[0]).Order = order
}

func (m *madeUp) revoke(at int) *Answer {
	m.Rows[0] = ann(statusRevoked, "")
	return m.sees(at, Revoke, m.Rows[0])
}

func (m *madeUp) wallet(at int, user string, items ...Holding) *Answer {
	a := m.tell(at, Wallet, user, done)
	a.Coupon, a.Items = 0, items
	return a
}

// loseAnnsWin has two faults lose her win, and a hold follow.
func (m *madeUp) loseAnnsWin() {
	m.loseRow()
	m.AtRisk, m.HeldAt, m.Hold = &Span{second(5), second(55)}, second(70), "wins may be lost"
}

type checkCase struct {
	name   string
	change func(m *madeUp)
	broken []Promise
}

func runCases(t *testing.T, cases []checkCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			m := soundDrop()
			c.change(m)
			breaches := Check(m.History, m.Store)
			assert.ElementsMatch(t, c.broken, slices.Collect(maps.Keys(breaches)), "%v", breaches)
		})
	}
}

var untrue = []Promise{AnswerIsTrue}

func TestCheckOfWinsAndRows(t *testing.T) {
	runCases(t, []checkCase{
		{"a sound drop", func(*madeUp) {}, nil},
		{"a win after a top-up", func(m *madeUp) { m.topUp(60); m.win(70, "dee", 3) }, nil},
		{"an edit of unknown outcome that did not apply", func(m *madeUp) { m.try(60, spring, Change{Total: new(int64(9))}, noAnswer) }, nil},
		{"stock left in an archived coupon", func(m *madeUp) { m.topUp(60); m.archive(70) }, nil},
		{"no answer from a dead instance", func(m *madeUp) { m.tell(60, Claim, "dee", noAnswer).Running = false }, nil},

		{"a winner too many", func(m *madeUp) { m.win(60, "dee", 3) }, []Promise{NeverOversold}},
		{"a winner too many until a top-up", func(m *madeUp) { m.win(60, "dee", 3); m.topUp(70) }, []Promise{NeverOversold}},

		{"two issuances for one user", func(m *madeUp) { m.topUp(60); m.win(70, "ann", 3) }, []Promise{OneEach}},
		{"one issuance won twice", func(m *madeUp) { m.tell(60, Claim, "ann", issued).shows(1, 10) }, []Promise{OneEach}},

		{"a win without a row", (*madeUp).loseRow, []Promise{WinIsKept, NothingStranded}},
		{"a row with another serial", func(m *madeUp) { m.Rows[0].Serial = 7 }, []Promise{WinIsKept}},

		{"a refusal that won", func(m *madeUp) { m.Answers[1].Code = unavailable }, []Promise{RefusalIsFree, AnswerIsTrue}},
		{"a row that asking again does not show", func(m *madeUp) { m.Answers = slices.Delete(m.Answers, 3, 4) }, []Promise{RefusalIsFree}},

		{"stock that nobody got", func(m *madeUp) { m.topUp(60) }, []Promise{NothingStranded}},
		{"a counter without its rows", func(m *madeUp) { m.Coupons[0].Counter++ }, []Promise{NothingStranded}},

		{"a top-up that was lost", func(m *madeUp) { m.try(60, spring, Change{Total: new(int64(9))}, done) }, []Promise{ChangeIsKept}},
		{"a new key that was lost", func(m *madeUp) { m.try(60, spring, Change{Key: new("old")}, done) }, []Promise{ChangeIsKept}},
		{"a redeem that was lost", func(m *madeUp) { m.redeem(60, "a"); m.Rows[0] = ann(statusIssued, "") }, []Promise{ChangeIsKept}},
		{"a refused redeem that took effect", func(m *madeUp) {
			m.tell(60, Redeem, "ann", unavailable).Order = "a"
			m.Rows[0] = ann(statusRedeemed, "a")
		}, []Promise{ChangeIsKept}},

		{"a late answer", func(m *madeUp) { m.Answers[2].until(34) }, []Promise{AnsweredInTime}},
		{"no answer from a running instance", func(m *madeUp) { m.Answers[1].Code = noAnswer }, []Promise{AnsweredInTime}},
	})
}

func TestCheckOfAnswersToClaims(t *testing.T) {
	runCases(t, []checkCase{
		{"any retry code for a holder", func(m *madeUp) {
			for _, code := range []string{queueFull, recovering, unavailable, outcomeUnknown} {
				m.tell(60, Claim, "ann", code)
			}
		}, nil},
		{"a code that does not fit", func(m *madeUp) { m.tell(60, Claim, "dee", "NOT_STARTED") }, untrue},
		{"another user's issuance", func(m *madeUp) { m.tell(60, Claim, "dee", alreadyIssued).Shown = new(ann("", "")) }, untrue},

		{"sold out with stock left", func(m *madeUp) { m.tell(15, Claim, "dee", soldOut) }, untrue},
		{"sold out as the last one goes", func(m *madeUp) { m.tell(19, Claim, "dee", soldOut).until(21) }, nil},
		{"sold out after a top-up", func(m *madeUp) { m.topUp(60); m.tell(65, Claim, "eve", soldOut); m.win(70, "dee", 3) }, untrue},
		{"sold out during a top-up", func(m *madeUp) { m.topUp(60); m.tell(59, Claim, "eve", soldOut).until(61); m.win(70, "dee", 3) }, nil},
		{"sold out while a win may be unshown", func(m *madeUp) {
			m.tell(12, Claim, "eve", outcomeUnknown)
			m.tell(15, Claim, "dee", soldOut)
		}, nil},
		{"sold out once that is known to be no win", func(m *madeUp) {
			m.tell(11, Claim, "eve", outcomeUnknown)
			m.pause(12, 15)
			m.tell(14, Claim, "eve", paused)
			m.tell(17, Claim, "dee", soldOut)
		}, untrue},
		{"sold out for a holder", func(m *madeUp) { m.tell(60, Claim, "ann", soldOut) }, untrue},
		{"sold out during a pause", func(m *madeUp) { m.pause(45, 55) }, untrue},

		{"paused during a pause", func(m *madeUp) { m.pause(60, 70); m.tell(65, Claim, "dee", paused) }, nil},
		{"paused after a pause", func(m *madeUp) { m.pause(60, 70); m.tell(75, Claim, "dee", paused) }, untrue},
		{"paused by an edit of unknown outcome", func(m *madeUp) {
			m.try(60, spring, Change{Paused: new(true)}, outcomeUnknown)
			m.tell(65, Claim, "dee", paused)
		}, nil},
		{"paused by a refused edit", func(m *madeUp) {
			m.try(60, spring, Change{Paused: new(true)}, unavailable)
			m.tell(65, Claim, "dee", paused)
		}, untrue},
		{"a win during a pause", func(m *madeUp) { m.pause(5, 15) }, untrue},

		{"ended once archived", func(m *madeUp) { m.archive(60); m.tell(65, Claim, "dee", ended) }, nil},
		{"ended before that", func(m *madeUp) { m.archive(60); m.tell(55, Claim, "dee", ended) }, untrue},
		{"sold out once archived", func(m *madeUp) { m.archive(45) }, untrue},

		{"revoked after a revoke", func(m *madeUp) { m.revoke(60); m.tell(70, Claim, "ann", revoked) }, nil},
		{"revoked with no revoke", func(m *madeUp) { m.tell(70, Claim, "ann", revoked) }, []Promise{AnswerIsTrue, ChangeIsKept}},
		{"already issued after a revoke", func(m *madeUp) { m.revoke(60); m.tell(70, Claim, "ann", alreadyIssued).shows(1, 10) }, untrue},
		{"already issued during a revoke", func(m *madeUp) { m.revoke(60).until(72); m.tell(70, Claim, "ann", alreadyIssued).shows(1, 10) }, nil},
	})
}

func TestCheckOfKeysAndTerms(t *testing.T) {
	runCases(t, []checkCase{
		{"the coupon under its key", func(m *madeUp) { m.Answers[0].byKey("spring") }, nil},
		{"a coupon under another's key", func(m *madeUp) { m.Answers[0].byKey("autumn") }, untrue},
		{"the old coupon under a moved key", func(m *madeUp) {
			m.moveKey(60)
			m.tell(70, Claim, "ann", alreadyIssued).shows(1, 10).byKey("spring")
		}, untrue},
		{"the new coupon under a moved key", func(m *madeUp) { m.moveKey(60); m.tell(70, LookUp, "ann", notIssued).byKey("spring") }, nil},
		{"either coupon while the key moves", func(m *madeUp) {
			m.moveKey(60)
			m.tell(59, LookUp, "ann", notIssued).byKey("spring").until(66)
			m.sees(59, LookUp, ann(statusIssued, "")).byKey("spring").until(66)
		}, nil},
		{"no coupon in between", func(m *madeUp) { m.moveKey(60); m.tell(63, Claim, "ann", couponNotFound).byKey("spring") }, nil},
		{"no coupon afterwards", func(m *madeUp) { m.moveKey(60); m.tell(70, Claim, "ann", couponNotFound).byKey("spring") }, untrue},

		{"a hidden coupon not found", func(m *madeUp) { m.hide(60, 70); m.tell(65, Claim, "ann", couponNotFound).inPerson() }, nil},
		{"not found by the backend", func(m *madeUp) { m.hide(60, 70); m.tell(65, Claim, "ann", couponNotFound) }, untrue},
		{"not found once shown again", func(m *madeUp) { m.hide(60, 70); m.tell(75, Claim, "ann", couponNotFound).inPerson() }, untrue},
		{"a hidden coupon won in person", func(m *madeUp) { m.hide(5, 15); m.Answers[0].inPerson() }, untrue},

		{"the terms as they are", func(m *madeUp) { m.tell(60, Read, "", done).Terms = &m.Created[0] }, nil},
		{"the terms from before an edit", func(m *madeUp) { m.pause(60, 70); m.tell(65, Read, "", done).Terms = &m.Created[0] }, untrue},

		{"a total below the issued", func(m *madeUp) { m.try(60, spring, Change{Total: new(int64(1))}, totalBelowIssued) }, nil},
		{"a total said to be below them", func(m *madeUp) { m.try(12, spring, Change{Total: new(int64(1))}, totalBelowIssued) }, untrue},
		{"a key that is taken", func(m *madeUp) { m.try(60, spring, Change{Key: new("autumn")}, keyTaken) }, nil},
		{"a key said to be taken", func(m *madeUp) { m.try(60, spring, Change{Key: new("winter")}, keyTaken) }, untrue},
		{"an edit said to be too late", func(m *madeUp) { m.try(60, spring, Change{Paused: new(true)}, ended) }, untrue},
		{"an edit of an archived coupon", func(m *madeUp) { m.archive(60); m.pause(70, 80) }, untrue},
	})
}

func TestCheckOfWalletsAndLists(t *testing.T) {
	unused := ann(statusIssued, "")
	runCases(t, []checkCase{
		{"a wallet with the win", func(m *madeUp) { m.wallet(11, "ann", unused) }, nil},
		{"a wallet without it", func(m *madeUp) { m.wallet(11, "ann") }, untrue},
		{"a wallet without it, asked for earlier", func(m *madeUp) { m.wallet(9, "ann").until(11) }, nil},
		{"a wallet with another's win", func(m *madeUp) { m.wallet(11, "cho", unused) }, untrue},
		{"a wallet without a hidden coupon", func(m *madeUp) { m.hide(60, 70); m.wallet(65, "ann").inPerson() }, nil},
		{"a wallet with a hidden coupon", func(m *madeUp) { m.hide(60, 70); m.wallet(65, "ann", unused).inPerson() }, untrue},
		{"the backend's wallet without it", func(m *madeUp) { m.hide(60, 70); m.wallet(65, "ann") }, untrue},
		{"a wallet from before a redeem", func(m *madeUp) { m.redeem(60, "a"); m.wallet(65, "ann", unused) }, untrue},

		{"a look-up that denies a win", func(m *madeUp) { m.tell(11, LookUp, "ann", notIssued) }, untrue},
		{"a look-up by a stranger", func(m *madeUp) { m.tell(11, LookUp, "dee", notIssued) }, nil},
		{"a status that nothing leads to", func(m *madeUp) { m.sees(11, LookUp, ann("expired", "")) }, untrue},

		{"a list with every win so far", func(m *madeUp) { m.tell(15, List, "", done).Items = []Holding{unused} }, nil},
		{"a list that lacks one", func(m *madeUp) { m.tell(45, List, "", done).Items = []Holding{unused} }, untrue},

		{"an audit that is ok", func(m *madeUp) { m.tell(60, Audit, "", done) }, nil},
		{"an audit with problems", func(m *madeUp) { m.tell(60, Audit, "", problemsFound) }, untrue},
		{"an audit that finds dead letters", func(m *madeUp) { m.Parked = []int64{spring}; m.tell(60, Audit, "", onlyParked) }, nil},
		{"an audit that makes them up", func(m *madeUp) { m.tell(60, Audit, "", onlyParked) }, untrue},
	})
}

func TestCheckOfRedeeming(t *testing.T) {
	refuse := func(m *madeUp, at int, order, code string) { m.tell(at, Redeem, "ann", code).Order = order }
	runCases(t, []checkCase{
		{"a redeem, its repeat, its release and the next order", func(m *madeUp) {
			m.redeem(60, "a")
			m.redeem(61, "a")
			refuse(m, 62, "b", alreadyRedeemed)
			m.tell(63, Revoke, "ann", alreadyRedeemed)
			m.release(64, "a")
			refuse(m, 65, "a", orderReleased)
			m.redeem(66, "b")
		}, nil},
		{"a redeem of unknown outcome that shows later", func(m *madeUp) {
			refuse(m, 60, "a", outcomeUnknown)
			m.sees(65, LookUp, ann(statusIssued, ""))
			m.Rows[0] = ann(statusRedeemed, "a")
			m.sees(70, LookUp, m.Rows[0])
		}, nil},
		{"redeemed twice", func(m *madeUp) { m.redeem(60, "a"); m.redeem(65, "b"); m.release(70, "a"); m.release(70, "b") }, untrue},
		{"redeemed twice in a race", func(m *madeUp) {
			m.redeem(60, "a").until(62)
			m.redeem(61, "b").until(63)
			m.release(70, "a")
			m.release(70, "b")
		}, untrue},
		{"redeemed and revoked in a race", func(m *madeUp) {
			m.redeem(60, "a").until(62)
			m.revoke(61).until(63)
			m.tell(70, Release, "ann", outcomeUnknown).Order = "a"
		}, untrue},
		{"redeemed by a released order", func(m *madeUp) { m.release(60, "a"); m.redeem(65, "a"); m.release(70, "a") }, untrue},
		{"redeemed by nobody", func(m *madeUp) { m.sees(60, LookUp, ann(statusRedeemed, "a")); m.release(70, "a") }, untrue},
		{"a redeem that shows no effect", func(m *madeUp) { m.sees(60, Redeem, ann(statusIssued, "")).Order = "a" }, untrue},
		{"a redeem that denies a win", func(m *madeUp) { refuse(m, 60, "a", notIssued) }, untrue},
		{"already redeemed by nobody", func(m *madeUp) { refuse(m, 60, "a", alreadyRedeemed) }, untrue},
		{"already redeemed after the release", func(m *madeUp) { m.redeem(60, "a"); m.release(65, "a"); refuse(m, 70, "b", alreadyRedeemed) }, untrue},
		{"released by nobody", func(m *madeUp) { refuse(m, 60, "a", orderReleased) }, untrue},
		{"refused once revoked", func(m *madeUp) { m.revoke(60); refuse(m, 65, "a", revoked) }, nil},
		{"unused after a revoke", func(m *madeUp) { m.revoke(60); m.sees(65, LookUp, ann(statusIssued, "")) }, untrue},
	})
}

func TestCheckOfHolds(t *testing.T) {
	soldTwice := []Promise{NotSoldTwice}
	runCases(t, []checkCase{
		{"a hold after a single fault", func(m *madeUp) { m.Hold = "wins may be lost" }, []Promise{NoNeedlessHold}},
		{"two faults that did no harm", func(m *madeUp) { m.AtRisk = &Span{second(5), second(55)} }, nil},
		{"a lost win and a hold", func(m *madeUp) {
			m.loseAnnsWin()
			m.tell(60, Claim, "ann", paused)
			m.wallet(75, "ann")
			m.tell(80, Audit, "", problemsFound)
		}, nil},
		{"a lost win and no hold", func(m *madeUp) { m.loseAnnsWin(); m.Hold, m.HeldAt = "", time.Time{} }, []Promise{WinIsKept, NothingStranded}},
		{"a lost win that was not at risk", func(m *madeUp) { m.loseAnnsWin(); m.AtRisk.Began = second(15) }, []Promise{WinIsKept}},
		{"paused before the faults", func(m *madeUp) { m.loseAnnsWin(); m.tell(2, Claim, "dee", paused) }, untrue},
		{"an audit that is ok on hold", func(m *madeUp) { m.loseAnnsWin(); m.tell(80, Audit, "", done) }, untrue},

		{"a lost serial given again", func(m *madeUp) { m.loseAnnsWin(); m.topUp(51); m.win(53, "dee", 1) }, soldTwice},
		{"a win between the loss and the hold", func(m *madeUp) { m.loseAnnsWin(); m.topUp(51); m.win(60, "dee", 3) }, soldTwice},
		{"a win on hold with nothing lost", func(m *madeUp) {
			m.AtRisk, m.HeldAt, m.Hold = &Span{second(5), second(55)}, second(70), "wins may be lost"
			m.topUp(60)
			m.win(75, "dee", 3)
		}, soldTwice},
	})
}
