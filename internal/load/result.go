package load

import (
	"bytes"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// An outcome is a refusal's code, HTTP_<status> for a refusal without one, or one of these.
const (
	OK       = "OK"        // any 2xx; for a claim, a win
	NoAnswer = "NO_ANSWER" // the connection failed or timed out
	Other    = "OTHER"     // every outcome beyond the first maxOutcomes
)

const (
	maxOutcomes = 32
	maxLatency  = 10 * time.Minute
)

// Reply is what came of one request.
type Reply struct {
	Request int64
	Outcome string
	Body    []byte // valid only during the call of Observe
}

// Serial returns the serial of the issuance that the reply shows, or 0.
func (r Reply) Serial() int64 {
	var serial int64
	for _, c := range field(r.Body, `"serial":`) {
		if c < '0' || c > '9' {
			break
		}
		serial = serial*10 + int64(c-'0')
	}
	return serial
}

// field returns what follows a JSON key. Inside a string the key's quotes would be
// escaped, so a user ID cannot pass for one.
func field(body []byte, key string) []byte {
	_, rest, _ := bytes.Cut(body, []byte(key))
	return bytes.TrimLeft(rest, " ")
}

// Latencies are those of one outcome, to three digits. The zero value is empty.
type Latencies struct{ micros *hdrhistogram.Histogram }

// Count returns how many requests had the outcome.
func (l Latencies) Count() int64 {
	if l.micros == nil {
		return 0
	}
	return l.micros.TotalCount()
}

// Percentile returns the latency that p percent stayed within.
func (l Latencies) Percentile(p float64) time.Duration {
	if l.micros == nil {
		return 0
	}
	return time.Duration(l.micros.ValueAtPercentile(p)) * time.Microsecond
}

// Result is what a run saw.
type Result struct {
	Outcomes map[string]Latencies
	// PerSecond is the rate of answers up to the end of the plan's duration. Those
	// that straggle in later are in Outcomes, but cannot stretch the divisor.
	PerSecond float64
	Elapsed   time.Duration // until the last reply
	Unsent    int64         // requests that an open loop was too far behind to send
	FirstErr  error         // the cause of the first NoAnswer
}

// Sent returns the number of requests sent, or tried.
func (r Result) Sent() int64 {
	var sent int64
	for _, latencies := range r.Outcomes {
		sent += latencies.Count()
	}
	return sent
}

type series struct {
	outcome string
	Latencies
}

type recorder struct {
	window  time.Duration
	observe func(Reply)

	mu       sync.Mutex
	series   map[string]series
	inWindow int64
	firstErr error
}

func newRecorder(plan Plan) *recorder {
	return &recorder{window: plan.Duration, observe: plan.Observe, series: map[string]series{}}
}

// record takes due and now as times since the start of the run.
func (r *recorder) record(n int64, resp response, err error, due, now time.Duration) {
	var scratch [32]byte
	outcome := appendOutcome(scratch[:0], resp, err)

	r.mu.Lock()
	defer r.mu.Unlock()
	s, ok := r.series[string(outcome)]
	if !ok {
		s = r.add(string(outcome))
	}
	_ = s.micros.RecordValue(min(max(now-due, 0), maxLatency).Microseconds()) // fails only out of range
	if err != nil {
		resp.body = nil
		if r.firstErr == nil {
			r.firstErr = err
		}
	} else if now <= r.window {
		r.inWindow++
	}
	if r.observe != nil {
		r.observe(Reply{Request: n, Outcome: s.outcome, Body: resp.body})
	}
}

func (r *recorder) add(outcome string) series {
	if len(r.series) >= maxOutcomes && outcome != OK {
		outcome = Other
	}
	if _, ok := r.series[outcome]; !ok {
		r.series[outcome] = series{outcome, Latencies{hdrhistogram.New(1, maxLatency.Microseconds(), 3)}}
	}
	return r.series[outcome]
}

func appendOutcome(dst []byte, resp response, err error) []byte {
	switch {
	case err != nil:
		return append(dst, NoAnswer...)
	case resp.status < http.StatusMultipleChoices:
		return append(dst, OK...)
	}
	// Outcomes are printed, so only what looks like a code is taken for one.
	if quoted, ok := bytes.CutPrefix(field(resp.body, `"code":`), []byte(`"`)); ok {
		end := bytes.IndexFunc(quoted, func(c rune) bool { return (c < 'A' || c > 'Z') && c != '_' })
		if end > len(OK) && end <= cap(dst) && quoted[end] == '"' {
			return append(dst, quoted[:end]...)
		}
	}
	return strconv.AppendInt(append(dst, "HTTP_"...), int64(resp.status), 10)
}

func (r *recorder) result(elapsed time.Duration) Result {
	result := Result{
		Outcomes:  map[string]Latencies{},
		PerSecond: float64(r.inWindow) / min(elapsed, r.window).Seconds(),
		Elapsed:   elapsed,
		FirstErr:  r.firstErr,
	}
	for outcome, s := range r.series {
		result.Outcomes[outcome] = s.Latencies
	}
	return result
}
