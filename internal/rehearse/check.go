package rehearse

import (
	"context"
	"errors"
	"fmt"
	"time"

	"coupond/internal/pace"
)

var (
	// ErrMismatch is returned, with details, when the answers and the rows disagree.
	ErrMismatch = errors.New("the answers and the stored rows do not match")

	errRowsMissing = errors.New("rows are still missing")
)

// Comparison is one look at the store after the burst.
type Comparison struct {
	Winners, Rows int64
	// After is the time from the end of the burst to this look.
	After  time.Duration
	faults faults
}

// Err returns nil if the rehearsal passed.
func (c Comparison) Err() error {
	if len(c.faults) > 0 {
		return fmt.Errorf("%w (%s)", ErrMismatch, c.faults)
	}
	if c.Winners == 0 {
		return errors.New("no claim won, so the rehearsal shows nothing")
	}
	return nil
}

// Check looks at the store until it matches the answers or [Options.Wait] is over,
// and returns the last look. It fails only if it cannot look.
func (r *Rehearsal) Check(ctx context.Context) (Comparison, error) {
	began := time.Now()
	var waited time.Duration // when the last look began
	look := func() (Comparison, error) {
		waited = time.Since(began)
		rows, found, err := r.inspect(ctx)
		if err == nil && found.onlyMissingRows() && waited < r.options.Wait {
			err = errRowsMissing
		}
		return Comparison{Winners: r.answers.winners, Rows: rows, After: waited, faults: found}, err
	}
	last, err := pace.Retry(ctx, look, func(err error) bool { return isTemporary(err) && waited < r.options.Wait })
	switch {
	case err == nil:
		return last, nil
	case ctx.Err() != nil:
		return Comparison{}, interrupted(ctx)
	}
	return Comparison{}, fmt.Errorf("read the rows: %w", err)
}

// inspect lists the rows only once none is pending. Listing makes the server write
// what is pending, which would hide a queue that does not.
func (r *Rehearsal) inspect(ctx context.Context) (rows int64, _ faults, _ error) {
	report, err := r.operator.Audit(ctx, r.CouponID)
	if err != nil {
		return 0, nil, err
	}
	found := faults{}
	found.add(unstored, report.Pending)
	for _, problem := range report.Problems {
		found.add(fault(fmt.Sprintf("the audit's finding %q", problem)), 1)
	}
	if len(found) > 0 {
		return report.Rows, found, nil
	}
	listed, err := r.operator.AllIssuances(ctx, r.CouponID)
	return int64(len(listed)), r.answers.compare(listed), err
}
