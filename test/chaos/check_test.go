package chaos

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func second(n int) time.Time { return time.Unix(int64(n), 0) }

// told is an answer to a claim made at a second, with an issuance unless serial is 0.
func told(at int, user, code string, serial int64) Answer {
	a := Answer{Span: Span{second(at), second(at).Add(time.Millisecond)}, User: user, Code: code, Running: true}
	if serial != 0 {
		a.Shown = &Issuance{User: user, Serial: serial}
	}
	return a
}

func edit(at int, total int64, code string) Edit {
	return Edit{Span{second(at), second(at + 1)}, total, code}
}

type madeUp struct {
	History
	Store
}

// soundDrop has a plain win, a win whose reply was lost, and a refused user.
func soundDrop() madeUp {
	return madeUp{
		History{
			Edits: []Edit{edit(0, 2, done)},
			Answers: []Answer{
				told(10, "ann", issued, 1),
				told(20, "bob", outcomeUnknown, 0),
				told(30, "cho", queueFull, 0),
				told(40, "bob", alreadyIssued, 2),
				told(50, "cho", soldOut, 0),
			},
		},
		Store{Total: 2, Counter: 2, Rows: []Issuance{{User: "ann", Serial: 1}, {User: "bob", Serial: 2}}},
	}
}

func (m *madeUp) tell(a Answer) { m.Answers = append(m.Answers, a) }

func (m *madeUp) store(user string, serial int64) {
	m.Rows, m.Counter = append(m.Rows, Issuance{User: user, Serial: serial}), m.Counter+1
}

func (m *madeUp) topUp(at int) { m.Edits, m.Total = append(m.Edits, edit(at, 3, done)), 3 }

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		name   string
		change func(*madeUp)
		broken []Promise
	}{
		{"a sound drop", func(*madeUp) {}, nil},
		{"a win after a top-up", func(m *madeUp) {
			m.topUp(60)
			m.tell(told(70, "dee", issued, 3))
			m.store("dee", 3)
		}, nil},
		{"an edit of unknown outcome that did not apply", func(m *madeUp) { m.Edits = append(m.Edits, edit(60, 9, noAnswer)) }, nil},
		{"stock left in an archived coupon", func(m *madeUp) { m.topUp(60); m.Archived = true }, nil},
		{"no answer from a dead instance", func(m *madeUp) { m.tell(Answer{User: "dee", Code: noAnswer}) }, nil},

		{"a winner too many", func(m *madeUp) {
			m.tell(told(60, "dee", issued, 3))
			m.store("dee", 3)
		}, []Promise{NeverOversold}},
		{"a winner too many until a top-up", func(m *madeUp) {
			m.tell(told(60, "dee", issued, 3))
			m.store("dee", 3)
			m.topUp(70)
		}, []Promise{NeverOversold}},

		{"two issuances for one user", func(m *madeUp) {
			m.topUp(60)
			m.tell(told(70, "ann", issued, 3))
			m.store("ann", 3)
		}, []Promise{OneEach}},
		{"one issuance won twice", func(m *madeUp) { m.tell(told(60, "ann", issued, 1)) }, []Promise{OneEach}},

		{"a win without a row", func(m *madeUp) { m.Rows, m.Counter = m.Rows[1:], 1 }, []Promise{WinIsKept, NothingStranded}},
		{"a row with another serial", func(m *madeUp) { m.Rows[0].Serial = 7 }, []Promise{WinIsKept}},
		{"a winner told that it is sold out", func(m *madeUp) { m.tell(told(60, "ann", soldOut, 0)) }, []Promise{WinIsKept}},

		{"a refusal that won", func(m *madeUp) { m.Answers[1].Code = "UNAVAILABLE" }, []Promise{RefusalIsFree}},
		{"a row that asking again does not show", func(m *madeUp) { m.Answers[3] = told(40, "bob", soldOut, 0) }, []Promise{RefusalIsFree}},

		{"stock that nobody got", func(m *madeUp) { m.topUp(1) }, []Promise{NothingStranded}},
		{"a counter without its rows", func(m *madeUp) { m.Counter++ }, []Promise{NothingStranded}},

		{"a top-up that was lost", func(m *madeUp) { m.Edits = append(m.Edits, edit(60, 9, done)) }, []Promise{EditHolds}},
		{"a win during a pause", func(m *madeUp) { m.Closures = []Span{{second(5), second(15)}} }, []Promise{EditHolds}},

		{"a late answer", func(m *madeUp) { m.Answers[2].Ended = second(34) }, []Promise{AnsweredInTime}},
		{"no answer from a running instance", func(m *madeUp) { m.Answers[1].Code = noAnswer }, []Promise{AnsweredInTime}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := soundDrop()
			c.change(&m)
			breaches := Check(m.History, m.Store)
			assert.ElementsMatch(t, c.broken, slices.Collect(maps.Keys(breaches)), "%v", breaches)
		})
	}
}

func TestASeedFixesItsSchedule(t *testing.T) {
	assert.Equal(t, drawSchedule(7).String(), drawSchedule(7).String()) //nolint:testifylint // Two draws are the point.

	drawn := map[string]bool{}
	for seed := range uint64(200) {
		for _, f := range drawSchedule(1 + seed).faults {
			drawn[f.name] = true
		}
	}
	assert.Len(t, drawn, len(faults), "the default run of make chaos should have every fault")
}
