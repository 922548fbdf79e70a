package chaos

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

// patch replaces text that occurs once in a file.
type patch struct{ old, new string }

// TestBrokenBuildsAreCaught takes out each mechanism that a promise rests on, and
// plays a fault that TestEachFault shows the true build to survive.
func TestBrokenBuildsAreCaught(t *testing.T) {
	// One is built at a time, and those that are built mostly wait.
	var running sync.WaitGroup
	defer running.Wait()
	for _, c := range []struct {
		name, file string
		patches    []patch
		fault      string
		repeats    int
		broken     Promise
		// evidence is text that some breach of that promise must have.
		evidence string
	}{
		{
			name: "without the ledger", file: "lua/claim.lua", fault: "instance-killed", broken: WinIsKept,
			patches: []patch{{"redis.call('XADD', LEDGER,", "local unrecorded = select(1,"}},
		},
		{
			// The gate decides first, and a full queue then turns its winners away.
			name: "without slots", file: "issuance/decide.go", fault: "mysql-cut-off", broken: RefusalIsFree,
			patches: []patch{
				{"call.Slots = s.room.borrow(len(call.Users), s.cfg.ExtraSlots(couponID))", "call.Slots = len(call.Users)"},
				{"mustWait := ", `call.Slots = 0
				if verdict.Winners != nil {
					call.Slots = s.room.borrow(verdict.Winners.Size(), 0)
					if call.Slots < verdict.Winners.Size() {
						verdict = Verdict{Outcomes: fill(verdict.Outcomes, QueueFull)}
					}
				}
				mustWait := `},
			},
		},
		{
			// A cut that finds the victim holding the row lock makes a recovery wait for it
			// after all, so one flush may not show the gap.
			repeats: 3,
			name:    "without step 3", file: "internal/recovery/recover.go", fault: "redis-flushed", broken: WinIsKept,
			patches: []patch{{"r.cfg.Barrier.Await(ctx, raised.Revision)", "[]store.Instance(nil), error(nil)"}},
		},
		{
			name: "without the hold", file: "internal/recovery/doubt.go", fault: "instance-killed-and-flush", broken: NotSoldTwice,
			patches: []patch{{"if len(marks) == 0 ||", "if true ||"}},
		},
		{
			// Only a batch that is larger than the queue gets the wrong code.
			name: "with a false SOLD_OUT", file: "lua/claim.lua", fault: "scripts-flushed", broken: AnswerIsTrue,
			patches:  []patch{{"refusal, room = 'QUEUE_FULL',", "refusal, room = #users > 8 and 'SOLD_OUT' or 'QUEUE_FULL',"}},
			evidence: "were gone",
		},
		{
			// The wallet has only the wins that have rows, which the flush holds up.
			name: "with a stale wallet", file: "internal/coupons/wallet/wallet.go", fault: "redis-flushed", broken: AnswerIsTrue,
			patches:  []patch{{"if len(read.mayBePending) > 0 {", "if len(read.mayBePending) < 0 {"}},
			evidence: "[wallet of",
		},
	} {
		check := func(t *testing.T) {
			f := faultNamed(t, c.fault)
			s := schedule{seed: 1, topology: singleAOF, queue: "channel", instances: 2, capacity: 8, stock: 200}
			s.faults = slices.Repeat([]fault{f}, 1+c.repeats)
			_, breaches := play(t, s, buildPatched(t, c.file, c.patches))
			for promise, evidence := range breaches {
				t.Logf("caught: %s, %d times, first %s", promise, len(evidence), evidence[0])
			}
			caught := slices.ContainsFunc(breaches[c.broken], func(breach string) bool { return strings.Contains(breach, c.evidence) })
			require.True(t, caught, "nothing shows %q to be broken", c.broken)
		}
		running.Go(func() { t.Run(c.name, check) })
	}
}

func buildPatched(t *testing.T, file string, patches []patch) (binary string) {
	original, err := filepath.Abs(filepath.Join(moduleRoot, file))
	require.NoError(t, err)
	content, err := os.ReadFile(original)
	require.NoError(t, err)
	source := string(content)
	for _, p := range patches {
		require.Equal(t, 1, strings.Count(source, p.old), "%s has changed: the patch needs %q exactly once", file, p.old)
		source = strings.Replace(source, p.old, p.new, 1)
	}

	patched, overlay := filepath.Join(t.TempDir(), filepath.Base(file)), filepath.Join(t.TempDir(), "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {original: patched}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(patched, []byte(source), 0o600))
	require.NoError(t, os.WriteFile(overlay, replacements, 0o600))
	binary, err = testbed.BuildCoupond(t.Context(), "-overlay", overlay, "-ldflags=-s -w") // which links sooner
	require.NoError(t, err)
	return binary
}
