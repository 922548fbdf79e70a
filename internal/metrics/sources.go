package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Sources are read at each scrape, concurrently. They must answer from memory,
// so that a scrape works while a server is down. A nil one leaves its metric out.
type Sources struct {
	QueueCapacity int
	// Queued returns the queue slots in use.
	Queued func() int
	// OldestUnwritten returns the age of the oldest issuance in any ledger.
	OldestUnwritten func() time.Duration
	// Backlog returns the issuances in all ledgers.
	Backlog func() int64
	// KafkaLag is nil without Kafka.
	KafkaLag    func() int64
	DeadLetters func() int64
	ClosedGates func() int
	OnHold      func() bool
	// Servers tells for each of "redis", "store" and "kafka" whether it answers.
	Servers func() map[string]bool
}

func (s Sources) register(r prometheus.Registerer) {
	gauge(r, "coupond_queue_capacity", "Queue slots of this instance, in issuances.", func() int { return s.QueueCapacity })
	gauge(r, "coupond_queue_depth", "Queue slots in use on this instance.", s.Queued)
	gauge(r, "coupond_backlog", "Issuances in the ledger that the store has not confirmed.", s.Backlog)
	gauge(r, "coupond_kafka_lag", "Messages in the topic that the group has not written.", s.KafkaLag)
	gauge(r, "coupond_dead_letters", "Issuances that are parked because the store refused them.", s.DeadLetters)
	gauge(r, "coupond_closed_gates", "Coupons whose gate waits for a recovery.", s.ClosedGates)
	if s.OldestUnwritten != nil {
		gauge(r, "coupond_oldest_unwritten_seconds", "Age of the oldest issuance that the store has not confirmed.",
			func() float64 { return s.OldestUnwritten().Seconds() })
	}
	if s.OnHold != nil {
		gauge(r, "coupond_hold", "1 while the deployment is on hold and sells nothing, else 0.", func() float64 { return oneIf(s.OnHold()) })
	}
	if s.Servers != nil {
		r.MustRegister(servers(s.Servers))
	}
}

func gauge[N int | int64 | float64](r prometheus.Registerer, name, help string, read func() N) {
	if read != nil {
		promauto.With(r).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
}

var serverUpDesc = prometheus.NewDesc("coupond_server_up",
	"1 if the server answered this instance's last check, else 0.", []string{"server"}, nil)

type servers func() map[string]bool

func (s servers) Describe(descs chan<- *prometheus.Desc) { descs <- serverUpDesc }

func (s servers) Collect(metrics chan<- prometheus.Metric) {
	for server, up := range s() {
		metrics <- prometheus.MustNewConstMetric(serverUpDesc, prometheus.GaugeValue, oneIf(up), server)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
