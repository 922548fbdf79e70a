package load_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/load"
)

// planFor returns a plan of claims against server, which it closes with the test.
func planFor(t *testing.T, server *httptest.Server) load.Plan {
	t.Helper()
	t.Cleanup(server.Close)
	target, err := load.NewTarget(server.URL, "the-key")
	require.NoError(t, err)
	return load.Plan{Target: target, Shape: target.Claims(load.Users{}, 7), Connections: 1, Duration: time.Minute}
}

func serve(t *testing.T, handler http.HandlerFunc) load.Plan {
	t.Helper()
	return planFor(t, httptest.NewServer(handler))
}

func counts(t *testing.T, plan load.Plan) map[string]int64 {
	t.Helper()
	result, err := load.Run(t.Context(), plan)
	require.NoError(t, err)
	counts := map[string]int64{}
	for outcome, tally := range result.Outcomes {
		counts[outcome] = tally.Count()
	}
	return counts
}

func TestWinnersAreThoseTheServerChose(t *testing.T) {
	var mu sync.Mutex
	chosen, seen := map[string]int64{}, map[string]int64{}
	plan := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "POST /coupons/7/issue", r.Method+" "+r.URL.Path)
		assert.Equal(t, "Bearer the-key", r.Header.Get("Authorization"))
		mu.Lock()
		defer mu.Unlock()
		if len(chosen) == 30 {
			http.Error(w, `{"code": "SOLD_OUT"}`, http.StatusConflict)
			return
		}
		chosen[r.Header.Get("X-User-Id")] = int64(len(chosen) + 1)
		fmt.Fprintf(w, `{"serial":%d}`, len(chosen))
	})
	plan.Connections, plan.Requests = 8, 200
	plan.Observe = func(r load.Reply) {
		if r.Outcome == load.OK {
			seen[load.Users{}.ID(r.Request)] = r.Serial()
		}
	}
	assert.Equal(t, map[string]int64{load.OK: 30, "SOLD_OUT": 170}, counts(t, plan))
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, chosen, seen)
}

func TestAFollowUpComesOnlyAfterAnOKAndIsTalliedApart(t *testing.T) {
	var users load.Users
	plan := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user := r.Header.Get("X-User-Id")
		switch {
		case user == users.ID(11):
			w.WriteHeader(http.StatusConflict)
		case user == users.ID(12) && r.Method == http.MethodGet:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	var followed []int64
	plan.First, plan.Requests = 10, 4
	plan.FollowUp = load.FollowUp{
		Shape: func(dst []byte, n int64) []byte {
			if n == 13 {
				return dst
			}
			return plan.Target.Append(dst, load.Request{Method: http.MethodGet, Path: "/wallet", User: users.ID(n)})
		},
		Observe: func(r load.Reply) { followed = append(followed, r.Request) },
	}
	result, err := load.Run(t.Context(), plan)
	require.NoError(t, err)
	assert.Equal(t, []int64{10, 12}, followed)
	assert.Equal(t, "1 HTTP_409, 3 OK; then 1 HTTP_503, 1 OK", result.String())
}

func TestAFailedRequestIsCountedAndNeverSentAgain(t *testing.T) {
	var received atomic.Int64
	plan := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		switch received.Add(1) {
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			w.Header().Set("Connection", "close")
		case 4:
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	plan.Requests = 5
	assert.Equal(t, map[string]int64{load.OK: 3, load.NoAnswer: 1, "HTTP_502": 1}, counts(t, plan))
	assert.EqualValues(t, 5, received.Load())
}

func TestASilentServerTimesOut(t *testing.T) {
	plan := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	plan.Requests, plan.Timeout = 1, 100*time.Millisecond
	assert.Equal(t, map[string]int64{load.NoAnswer: 1}, counts(t, plan))
}

func TestBodiesLargerThanTheSocketsBuffersTravelWhole(t *testing.T) {
	body := bytes.Repeat([]byte("0123456789"), 1<<20)
	plan := serve(t, func(w http.ResponseWriter, r *http.Request) {
		received, _ := io.ReadAll(r.Body)
		_, _ = w.Write(received)
	})
	plan.Shape = plan.Target.Cycle(load.Request{Method: http.MethodPost, Path: "/echo", Body: body})
	plan.Requests = 2
	plan.Observe = func(r load.Reply) { assert.True(t, bytes.Equal(body, r.Body)) }
	assert.Equal(t, map[string]int64{load.OK: 2}, counts(t, plan))
}

func TestAnOpenLoopChargesAStallToEveryRequestItDelayed(t *testing.T) {
	const stall = 300 * time.Millisecond
	var once sync.Once
	plan := serve(t, func(http.ResponseWriter, *http.Request) { once.Do(func() { time.Sleep(stall) }) })
	plan.Rate, plan.Requests = 1000, 100
	result, err := load.Run(t.Context(), plan)
	require.NoError(t, err)
	// All are due in the first 100 ms, and none can be answered before the stall ends.
	assert.GreaterOrEqual(t, result.Outcomes[load.OK].Percentile(1), stall-100*time.Millisecond)
}

func TestAnOpenLoopNeverSendsEarlyAndReportsWhatItDidNotSend(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	plan := serve(t, func(http.ResponseWriter, *http.Request) {})
	plan.Rate = 100
	plan.Observe = func(r load.Reply) {
		if r.Request == 10 {
			cancel()
		}
	}
	result, err := load.Run(ctx, plan)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, result.Elapsed, 100*time.Millisecond)
	assert.EqualValues(t, 6000-11, result.Unsent)
}

func TestBadPlansAreRefused(t *testing.T) {
	plan := serve(t, func(http.ResponseWriter, *http.Request) {})
	plan.Duration = 0
	_, err := load.Run(t.Context(), plan)
	require.ErrorContains(t, err, "duration")

}

func TestUserIDsAreDistinctAndScattered(t *testing.T) {
	for pattern, users := range map[string]load.Users{
		`^u-[0-9a-z]{13}$`: {Count: 10_000},
		`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`: {Count: 10_000, UUID: true},
	} {
		ids := make([]string, users.Count)
		for n := range users.Count {
			ids[n] = users.ID(n)
		}
		assert.Regexp(t, pattern, ids[1])
		assert.Equal(t, ids[3], users.ID(users.Count+3))
		assert.False(t, slices.IsSorted(ids[:10]))
		slices.Sort(ids)
		assert.Len(t, slices.Compact(ids), int(users.Count))
	}
}
