package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/metrics"
	"coupond/issuance"
)

func everySource() metrics.Sources {
	return metrics.Sources{
		QueueCapacity:   100,
		Queued:          func() int { return 2 },
		OldestUnwritten: func() time.Duration { return 1500 * time.Millisecond },
		Backlog:         func() int64 { return 3 },
		KafkaLag:        func() int64 { return 4 },
		DeadLetters:     func() int64 { return 5 },
		ClosedGates:     func() int { return 6 },
		OnHold:          func() bool { return true },
		Servers:         func() map[string]bool { return map[string]bool{"redis": true, "store": false} },
	}
}

// scrape returns the value of each of coupond's own series, as text.
func scrape(t *testing.T, m *metrics.Metrics) map[string]string {
	t.Helper()
	series := map[string]string{}
	for line := range strings.Lines(exposition(t, m)) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "coupond_") {
			series[name] = value
		}
	}
	return series
}

func exposition(t *testing.T, m *metrics.Metrics) string {
	t.Helper()
	answer := httptest.NewRecorder()
	m.Handler().ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", http.NoBody))
	require.Equal(t, http.StatusOK, answer.Code, answer.Body)
	return answer.Body.String()
}

func TestSourcesAreReadAtEachScrape(t *testing.T) {
	sources, queued := everySource(), 0
	sources.Queued = func() int { return queued }
	m := metrics.New(sources)
	assert.Equal(t, "0", scrape(t, m)["coupond_queue_depth"])
	queued = 2
	assert.Subset(t, scrape(t, m), map[string]string{
		"coupond_queue_capacity":            "100",
		"coupond_queue_depth":               "2",
		"coupond_oldest_unwritten_seconds":  "1.5",
		"coupond_backlog":                   "3",
		"coupond_kafka_lag":                 "4",
		"coupond_dead_letters":              "5",
		"coupond_closed_gates":              "6",
		`coupond_server_up{server="redis"}`: "1",
		`coupond_server_up{server="store"}`: "0",
	})
	assert.Contains(t, exposition(t, m), "\ngo_goroutines ")
}

func TestThereIsNoLagWithoutKafka(t *testing.T) {
	sources := everySource()
	sources.KafkaLag = nil
	assert.NotContains(t, scrape(t, metrics.New(sources)), "coupond_kafka_lag")
}

func TestAClaimFallsInTheFirstBucketThatHoldsIt(t *testing.T) {
	m := metrics.New(everySource())
	for _, took := range []time.Duration{0, time.Millisecond, time.Millisecond + 1, time.Minute} {
		m.ObserveClaim(issuance.Issued, took)
	}
	m.ObserveClaim(issuance.SoldOut, time.Second)
	assert.Subset(t, scrape(t, m), map[string]string{
		`coupond_claim_duration_seconds_bucket{outcome="ISSUED",le="0.0005"}`: "1",
		`coupond_claim_duration_seconds_bucket{outcome="ISSUED",le="0.001"}`:  "2",
		`coupond_claim_duration_seconds_bucket{outcome="ISSUED",le="0.0025"}`: "3",
		`coupond_claim_duration_seconds_bucket{outcome="ISSUED",le="3"}`:      "3",
		`coupond_claim_duration_seconds_bucket{outcome="ISSUED",le="+Inf"}`:   "4",
		`coupond_claim_duration_seconds_sum{outcome="ISSUED"}`:                "60.002",
		`coupond_claims_total{outcome="ISSUED"}`:                              "4",
		`coupond_claims_total{outcome="SOLD_OUT"}`:                            "1",
	})
}

func TestEverySeriesExistsFromTheStart(t *testing.T) {
	m := metrics.New(everySource())
	before := scrape(t, m)
	m.ObserveClaim("NO_SUCH_CODE", time.Second)
	m.ObserveBatch(512)
	m.ObserveWrite(4096, 2*time.Second)
	m.ObserveWriteRetry()
	m.ObserveParked(7)
	m.ObserveSweep(8)
	m.ObserveRecovery(true, time.Second)
	m.ObserveRecovery(true, time.Second)
	m.ObserveRecovery(false, time.Second)

	after := scrape(t, m)
	assert.Len(t, after, len(before))
	for series, want := range map[string]string{
		`coupond_claims_total{outcome="OTHER"}`:     "1",
		`coupond_batch_claims_bucket{le="512"}`:     "1",
		`coupond_write_rows_bucket{le="4096"}`:      "1",
		"coupond_write_duration_seconds_sum":        "2",
		"coupond_write_retries_total":               "1",
		"coupond_parked_issuances_total":            "7",
		"coupond_swept_issuances_total":             "8",
		`coupond_recoveries_total{result="ok"}`:     "2",
		`coupond_recoveries_total{result="failed"}`: "1",
		"coupond_recovery_duration_seconds_sum":     "3",
	} {
		assert.Equal(t, "0", before[series], series)
		assert.Equal(t, want, after[series], series)
	}
}

func TestNoClaimIsLostBetweenGoroutines(t *testing.T) {
	m := metrics.New(everySource())
	var claimants sync.WaitGroup
	for range 8 {
		claimants.Go(func() {
			for range 10_000 {
				m.ObserveClaim(issuance.Issued, time.Millisecond)
			}
		})
	}
	scrape(t, m)
	claimants.Wait()
	assert.Equal(t, "80000", scrape(t, m)[`coupond_claims_total{outcome="ISSUED"}`])
}

func TestObservingAClaimAllocatesNothing(t *testing.T) {
	m := metrics.New(everySource())
	assert.Zero(t, testing.AllocsPerRun(100, func() { m.ObserveClaim(issuance.SoldOut, time.Millisecond) }))
}

func BenchmarkObserveClaim(b *testing.B) {
	m := metrics.New(everySource())
	for _, code := range []issuance.Code{issuance.Issued, issuance.CouponNotFound} {
		b.Run(string(code), func(b *testing.B) {
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					m.ObserveClaim(code, 3*time.Millisecond)
				}
			})
		})
	}
}
