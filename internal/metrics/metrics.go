// Package metrics exports what one instance does to Prometheus. No label names
// a coupon or a user, so the set of series is fixed from the start.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"coupond/issuance"
)

// maxScrapes is the most scrapes served at once. Further ones get a 503.
const maxScrapes = 16

// Metrics is safe for concurrent use, and none of its methods blocks.
type Metrics struct {
	registry *prometheus.Registry

	claims           *claims
	batchClaims      prometheus.Histogram
	writeRows        prometheus.Histogram
	writeDuration    prometheus.Histogram
	writeRetries     prometheus.Counter
	parked           prometheus.Counter
	swept            prometheus.Counter
	recovered        prometheus.Counter
	recoveryFailed   prometheus.Counter
	recoveryDuration prometheus.Histogram
}

// New returns metrics in a registry of their own.
func New(sources Sources) *Metrics {
	registry := prometheus.NewRegistry()
	factory := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	recoveries := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "coupond_recoveries_total", Help: "Attempts by this instance to open a gate, by result.",
	}, []string{"result"})

	m := &Metrics{
		registry: registry,
		claims:   &claims{},
		batchClaims: histogram("coupond_batch_claims", "Claims in one gate call.",
			prometheus.ExponentialBuckets(1, 2, 10)), // up to issuance.MaxBatch
		writeRows: histogram("coupond_write_rows", "New rows in one write to the store.",
			prometheus.ExponentialBuckets(1, 4, 7)), // up to issuance.WriteRows
		writeDuration: histogram("coupond_write_duration_seconds", "Time taken by one write to the store.",
			append([]float64{.001, .0025}, prometheus.DefBuckets...)),
		writeRetries:   counter("coupond_write_retries_total", "Writes to the store that failed and were tried again."),
		parked:         counter("coupond_parked_issuances_total", "Issuances that this instance parked as dead letters."),
		swept:          counter("coupond_swept_issuances_total", "Issuances that the sweeper wrote from the ledger."),
		recovered:      recoveries.WithLabelValues("ok"),
		recoveryFailed: recoveries.WithLabelValues("failed"),
		recoveryDuration: histogram("coupond_recovery_duration_seconds", "Time taken by one attempt to open a gate.",
			[]float64{.01, .05, .25, 1, 2.5, 5, 10, 30, 60, 300}),
	}
	registry.MustRegister(m.claims, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	sources.register(registry)
	return m
}

// Handler serves a scrape.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// ObserveClaim records one answered claim. It neither locks nor allocates.
func (m *Metrics) ObserveClaim(code issuance.Code, took time.Duration) { m.claims.observe(code, took) }

// ObserveBatch records one gate call.
func (m *Metrics) ObserveBatch(claims int) { m.batchClaims.Observe(float64(claims)) }

// ObserveWrite records one write that the store committed.
func (m *Metrics) ObserveWrite(rows int, took time.Duration) {
	m.writeRows.Observe(float64(rows))
	m.writeDuration.Observe(took.Seconds())
}

// ObserveWriteRetry records a write that failed and will be tried again.
func (m *Metrics) ObserveWriteRetry() { m.writeRetries.Inc() }

// ObserveParked records issuances that became dead letters.
func (m *Metrics) ObserveParked(n int) { m.parked.Add(float64(n)) }

// ObserveSweep records issuances that the sweeper wrote.
func (m *Metrics) ObserveSweep(issuances int) { m.swept.Add(float64(issuances)) }

// ObserveRecovery records one attempt to open a gate.
func (m *Metrics) ObserveRecovery(ok bool, took time.Duration) {
	if ok {
		m.recovered.Inc()
	} else {
		m.recoveryFailed.Inc()
	}
	m.recoveryDuration.Observe(took.Seconds())
}
