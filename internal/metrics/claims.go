package metrics

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"coupond/issuance"
)

// outcomes are the values of the outcome label, with the commonest first
// because they are searched in order. The last stands for any code not listed.
var outcomes = [...]issuance.Code{
	issuance.SoldOut, issuance.Issued, issuance.AlreadyIssued, issuance.NotStarted,
	issuance.RateLimited, issuance.QueueFull, issuance.Ended, issuance.Paused,
	issuance.Recovering, issuance.Unavailable, issuance.OutcomeUnknown, issuance.CouponNotFound,
	issuance.Revoked, "OTHER",
}

// claimBounds end at the three seconds within which every claim is answered.
var claimBounds = [...]time.Duration{
	500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond,
	250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2 * time.Second, 3 * time.Second,
}

var (
	claimsDesc = prometheus.NewDesc("coupond_claims_total",
		"Claims answered, by outcome.", []string{"outcome"}, nil)
	claimDurationDesc = prometheus.NewDesc("coupond_claim_duration_seconds",
		"Time taken to answer a claim, by outcome.", []string{"outcome"}, nil)
)

// claims is both the counter and the histogram of claims. Recording a claim takes
// two atomic additions. The library's counter and histogram take four updates, and the
// one that adds to a float retries under contention, as when a batch is answered.
type claims [len(outcomes)]struct {
	buckets [len(claimBounds) + 1]atomic.Uint64
	// Nanoseconds would overflow within days of 200,000 claims waiting at once.
	microseconds atomic.Uint64
}

func (c *claims) observe(code issuance.Code, took time.Duration) {
	outcome := slices.Index(outcomes[:], code)
	if outcome < 0 {
		outcome = len(outcomes) - 1
	}
	bucket, _ := slices.BinarySearch(claimBounds[:], took)
	c[outcome].buckets[bucket].Add(1)
	c[outcome].microseconds.Add(uint64(max(took.Microseconds(), 0)))
}

func (c *claims) Describe(descs chan<- *prometheus.Desc) {
	descs <- claimsDesc
	descs <- claimDurationDesc
}

func (c *claims) Collect(metrics chan<- prometheus.Metric) {
	for i, outcome := range outcomes {
		var count uint64
		buckets := make(map[float64]uint64, len(claimBounds))
		for b, bound := range claimBounds {
			count += c[i].buckets[b].Load()
			buckets[bound.Seconds()] = count
		}
		count += c[i].buckets[len(claimBounds)].Load()
		seconds := float64(c[i].microseconds.Load()) / 1e6
		metrics <- prometheus.MustNewConstMetric(claimsDesc, prometheus.CounterValue, float64(count), string(outcome))
		metrics <- prometheus.MustNewConstHistogram(claimDurationDesc, count, seconds, buckets, string(outcome))
	}
}
