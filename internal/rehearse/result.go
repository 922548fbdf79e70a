package rehearse

import (
	"strconv"
	"strings"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"coupond/internal/client"
)

// An outcome is an answer's code, HTTP_<status> for an answer without one, or one of these.
const (
	noAnswer     = "NO_ANSWER" // the connection failed or timed out
	otherOutcome = "OTHER"     // every refusal beyond the first maxOutcomes
)

const (
	maxOutcomes  = 32
	maxCodeBytes = 32
	maxLatency   = 10 * time.Minute
)

// Result is how a burst's claims were answered.
type Result struct {
	Outcomes map[string]Latencies
	// Unsent counts the claims that the senders were too far behind to send.
	Unsent int64
	// FirstErr is why the first claim without an answer had none.
	FirstErr error
}

// Latencies holds how long the claims of one outcome took.
type Latencies struct{ micros *hdrhistogram.Histogram }

// Count returns the number of claims.
func (l Latencies) Count() int64 { return l.micros.TotalCount() }

// Percentile returns the latency that p percent stayed within, to three digits.
func (l Latencies) Percentile(p float64) time.Duration {
	return time.Duration(l.micros.ValueAtPercentile(p)) * time.Microsecond
}

func newResult(claims int64) Result { return Result{Outcomes: map[string]Latencies{}, Unsent: claims} }

func (r *Result) record(answer client.Answer, err error, latency time.Duration) {
	r.Unsent--
	if r.FirstErr == nil {
		r.FirstErr = err
	}
	micros := min(latency, maxLatency).Microseconds()
	_ = r.latenciesOf(outcomeOf(answer, err)).micros.RecordValue(micros) // fails only out of range
}

func (r *Result) latenciesOf(outcome string) Latencies {
	if _, known := r.Outcomes[outcome]; !known && len(r.Outcomes) >= maxOutcomes && outcome != client.Issued {
		outcome = otherOutcome
	}
	if _, known := r.Outcomes[outcome]; !known {
		r.Outcomes[outcome] = Latencies{hdrhistogram.New(1, maxLatency.Microseconds(), 3)}
	}
	return r.Outcomes[outcome]
}

func outcomeOf(answer client.Answer, err error) string {
	switch {
	case err != nil:
		return noAnswer
	case looksLikeCode(answer.Code):
		return answer.Code
	}
	return "HTTP_" + strconv.Itoa(answer.Status)
}

// looksLikeCode keeps whatever a proxy calls a code off the operator's terminal.
func looksLikeCode(code string) bool {
	return code != "" && len(code) <= maxCodeBytes && strings.Trim(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == ""
}
