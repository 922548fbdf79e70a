package load

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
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

// Serial returns the serial of the first issuance that the reply shows, or 0.
func (r Reply) Serial() int64 {
	for serial := range r.Serials {
		return serial
	}
	return 0
}

// Serials yields the serial of every issuance that the reply shows.
func (r Reply) Serials(yield func(int64) bool) {
	const key = `"serial":`
	for rest := field(r.Body, key); len(rest) > 0; rest = field(rest, key) {
		var serial int64
		for ; len(rest) > 0 && rest[0] >= '0' && rest[0] <= '9'; rest = rest[1:] {
			serial = serial*10 + int64(rest[0]-'0')
		}
		if !yield(serial) {
			return
		}
	}
}

// field returns what follows a JSON key. Inside a string the key's quotes would be
// escaped, so a user ID cannot pass for one.
func field(body []byte, key string) []byte {
	_, rest, _ := bytes.Cut(body, []byte(key))
	return bytes.TrimLeft(rest, " ")
}

// Tally is the requests with one outcome. The zero value is empty.
type Tally struct {
	// PerSecond is their rate up to the end of the plan's duration. Replies that
	// straggle in later are counted and timed, but cannot stretch the divisor.
	PerSecond float64
	micros    *hdrhistogram.Histogram
}

// Count returns how many requests had the outcome.
func (t Tally) Count() int64 {
	if t.micros == nil {
		return 0
	}
	return t.micros.TotalCount()
}

// Percentile returns the latency that p percent stayed within, to three digits.
func (t Tally) Percentile(p float64) time.Duration {
	if t.micros == nil {
		return 0
	}
	return time.Duration(t.micros.ValueAtPercentile(p)) * time.Microsecond
}

// Outcomes has the tally of each outcome that occurred.
type Outcomes map[string]Tally

// Count returns the number of requests sent, or tried.
func (o Outcomes) Count() int64 {
	var count int64
	for _, tally := range o {
		count += tally.Count()
	}
	return count
}

// String lists the outcomes with their counts.
func (o Outcomes) String() string {
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(o)) {
		parts = append(parts, fmt.Sprintf("%d %s", o[outcome].Count(), outcome))
	}
	return strings.Join(parts, ", ")
}

// Result is what a run saw.
type Result struct {
	Outcomes  Outcomes
	FollowUps Outcomes
	Elapsed   time.Duration // until the last reply
	Unsent    int64         // requests that an open loop was too far behind to send
	FirstErr  error         // the cause of the first NoAnswer
}

// Sent returns the number of requests sent, or tried, without their follow-ups.
func (r Result) Sent() int64 { return r.Outcomes.Count() }

// String lists the outcomes with their counts.
func (r Result) String() string {
	text := r.Outcomes.String()
	if r.Unsent > 0 {
		text += fmt.Sprintf(", %d unsent", r.Unsent)
	}
	if len(r.FollowUps) > 0 {
		text += "; then " + r.FollowUps.String()
	}
	return text
}

type series struct {
	outcome  string
	micros   *hdrhistogram.Histogram
	inWindow int64
}

type recorder struct {
	window  time.Duration
	observe func(Reply)

	mu       sync.Mutex
	series   map[string]*series
	firstErr error
}

func newRecorder(window time.Duration, observe func(Reply)) *recorder {
	return &recorder{window: window, observe: observe, series: map[string]*series{}}
}

// record takes due and now as times since the start of the run, and returns the outcome.
func (r *recorder) record(n int64, resp response, err error, due, now time.Duration) string {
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
	}
	if now <= r.window {
		s.inWindow++
	}
	if r.observe != nil {
		r.observe(Reply{Request: n, Outcome: s.outcome, Body: resp.body})
	}
	return s.outcome
}

func (r *recorder) add(outcome string) *series {
	if len(r.series) >= maxOutcomes && outcome != OK {
		outcome = Other
	}
	if _, ok := r.series[outcome]; !ok {
		r.series[outcome] = &series{outcome: outcome, micros: hdrhistogram.New(1, maxLatency.Microseconds(), 3)}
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

func (r *recorder) outcomes(elapsed time.Duration) Outcomes {
	outcomes := Outcomes{}
	for outcome, s := range r.series {
		outcomes[outcome] = Tally{PerSecond: float64(s.inWindow) / min(elapsed, r.window).Seconds(), micros: s.micros}
	}
	return outcomes
}
