package pace

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var errPassing, errFinal = errors.New("passing"), errors.New("final")

func isPassing(err error) bool { return errors.Is(err, errPassing) }

func TestRetryGoesOnOnlyAfterErrorsThatMayPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, last := range []error{nil, errFinal} {
			results := []error{errPassing, errPassing, last}
			tries := 0
			_, err := Retry(t.Context(), func() (int, error) {
				tries++
				return 0, results[tries-1]
			}, isPassing)
			assert.Equal(t, last, err)
			assert.Equal(t, 3, tries)
		}
	})
}

func TestRetryEndsWithItsContextAndNamesTheRealCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		tries := 0
		_, err := Retry(ctx, func() (int, error) {
			tries++
			return 0, errPassing
		}, isPassing)
		assert.Equal(t, errPassing, err)
		assert.InDelta(t, int(time.Minute/longestPause), tries, 30, "the pause grows to its limit and no further")
	})
}

func TestUntilReturnsSoonAfterItsConditionHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		due := time.Now().Add(time.Second)
		require.NoError(t, Until(t.Context(), func() (bool, error) { return !time.Now().Before(due), nil }))
		assert.WithinRange(t, time.Now(), due, due.Add(longestPoll))
		assert.Equal(t, errFinal, Until(t.Context(), func() (bool, error) { return false, errFinal }))
	})
}

func TestAThrottledLoggerSpacesEachMessageByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := Throttle(slog.New(slog.NewTextHandler(&out, nil)))
		for range 100 {
			log.Warn("first")
			log.With("a", 1).Warn("second")
			time.Sleep(logEvery / 50)
		}
		assert.Equal(t, 2, strings.Count(out.String(), "first"))
		assert.Equal(t, 2, strings.Count(out.String(), "second"))
	})
}

func TestABatchWaitsUntilItIsFullOrHurriedOrHasLingered(t *testing.T) {
	const linger, urgent = time.Second, 2
	for _, c := range []struct {
		waiting, batch []int
		took           time.Duration
	}{
		{waiting: []int{1, 1}, batch: []int{1, 1}, took: linger},
		{waiting: []int{9, 9, 1}, batch: []int{9, 9}},
		{waiting: []int{urgent, 1}, batch: []int{urgent, 1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			items := make(chan int, len(c.waiting))
			for _, item := range c.waiting {
				items <- item
			}
			g := Gatherer[int]{
				From: items, Size: func(n int) int { return n }, Limit: 10, Linger: linger,
				Hurry: func(last, _ int) bool { return last == urgent },
			}
			began := time.Now()
			batch, err := g.Next(t.Context())
			require.NoError(t, err)
			assert.Equal(t, c.batch, batch)
			assert.Equal(t, c.took, time.Since(began))
		})
	}
}
