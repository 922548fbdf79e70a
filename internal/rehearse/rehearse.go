// Package rehearse runs a drop of a throwaway coupon on a live deployment, and
// holds what clients were told against the rows that were stored.
package rehearse

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"coupond/internal/client"
	"coupond/internal/load"
	"coupond/internal/pace"
)

const (
	maxStock = 1_000_000
	maxUsers = 10_000_000
	// callTimeout bounds creating and archiving, which an interrupt does not cut short.
	callTimeout = 30 * time.Second
	// selfClosing ends the coupon of a rehearsal that was killed before it could archive.
	selfClosing  = 24 * time.Hour
	pollInterval = 250 * time.Millisecond
)

// ErrMismatch is returned, with details, when the answers and the rows disagree.
var ErrMismatch = errors.New("the answers and the stored rows do not match")

// Options are the arguments of `coupond rehearse`.
type Options struct {
	URL         string        `arg:"" help:"The deployment, such as https://coupons.example.com."`
	AdminKey    []string      `help:"An admin key of the deployment. Of several, the first is used." placeholder:"KEY"`
	Stock       int64         `help:"Total of the throwaway coupon." default:"5000"`
	Users       int64         `help:"Users who claim; they ask again in turn." default:"20000"`
	Rate        int           `help:"Claims a second." default:"5000"`
	Duration    time.Duration `help:"Length of the burst." default:"10s"`
	Connections int           `help:"Connections to send on." default:"256"`
	Wait        time.Duration `help:"How long the rows may take to be stored." default:"1m"`
}

// plan checks every option, so that nothing is created for a rehearsal that cannot run.
func (o Options) plan(key string) (load.Plan, error) {
	switch {
	case o.Stock < 1 || o.Stock > maxStock:
		return load.Plan{}, fmt.Errorf("--stock must be from 1 to %d", maxStock)
	case o.Users < 1 || o.Users > maxUsers:
		return load.Plan{}, fmt.Errorf("--users must be from 1 to %d", maxUsers)
	case o.Rate < 1 || o.Rate > load.MaxRate:
		return load.Plan{}, fmt.Errorf("--rate must be from 1 to %d", load.MaxRate)
	case o.Wait < 0:
		return load.Plan{}, errors.New("--wait must not be negative")
	}
	target, err := load.NewTarget(o.URL, key)
	if err != nil {
		return load.Plan{}, err
	}
	plan := load.Plan{Target: target, Connections: o.Connections, Rate: o.Rate, Duration: o.Duration}
	return plan, plan.Validate()
}

// Run rehearses a drop and reports to out. Once it has made the coupon it archives
// it, whatever fails and also when ctx ends.
func Run(ctx context.Context, o Options, out io.Writer) (err error) {
	var key string
	if len(o.AdminKey) > 0 {
		key = o.AdminKey[0]
	}
	plan, err := o.plan(key)
	if err != nil {
		return err
	}
	operator := client.New(o.URL, key)
	defer operator.Close()

	coupon, err := create(ctx, operator, o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, archive(ctx, operator, coupon, out)) }()
	fmt.Fprintf(out, "Coupon %d: stock %d, %d users, %d claims a second for %s.\n", coupon, o.Stock, o.Users, o.Rate, o.Duration)

	seen := newAnswers(o.Stock, load.Users{Prefix: "rehearsal-", Count: o.Users})
	bar := newProgress(out, plan.Size())
	plan.Shape = plan.Target.Claims(seen.users, coupon)
	plan.Observe = func(reply load.Reply) {
		seen.record(reply)
		bar.step()
	}
	result, err := load.Run(ctx, plan)
	bar.end()
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	if ctx.Err() != nil {
		return fmt.Errorf("the rehearsal was interrupted: %w", ctx.Err())
	}
	printLatencies(out, result)
	return check(ctx, operator, coupon, seen, o.Wait, out)
}

func create(ctx context.Context, operator *client.Client, o Options) (int64, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	coupon, err := operator.Create(ctx, client.Policy{
		Name: "Rehearsal", TotalQuantity: o.Stock, Access: "backend",
		EndsAt: time.Now().Add(o.Duration + selfClosing).Truncate(time.Second),
	})
	if code := client.Code(err); code == "UNAUTHENTICATED" || code == "FORBIDDEN" {
		return 0, fmt.Errorf("--admin-key must be an admin key of the deployment: %w", err)
	}
	if err != nil {
		return 0, fmt.Errorf("create the coupon: %w", err)
	}
	return coupon.ID, nil
}

// archive tries again while the deployment is unavailable, as it may be after a burst
// that was too much for it.
func archive(ctx context.Context, operator *client.Client, coupon int64, out io.Writer) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	for {
		_, err := operator.Archive(ctx, coupon)
		if err == nil {
			fmt.Fprintf(out, "Archived coupon %d.\n", coupon)
			return nil
		}
		if !mayPass(err) || pace.Sleep(ctx, pollInterval) != nil {
			return fmt.Errorf("coupon %d is not archived (POST %s does it): %w", coupon, client.CouponPath(coupon, "/archive"), err)
		}
	}
}

// check looks at the store until it matches the answers or the wait is over.
func check(ctx context.Context, operator *client.Client, coupon int64, seen *answers, wait time.Duration, out io.Writer) error {
	for start := time.Now(); ; {
		waited := time.Since(start)
		late := waited >= wait
		rows, found, err := inspect(ctx, operator, coupon, seen)
		if err != nil && (late || !mayPass(err)) {
			return fmt.Errorf("read the rows: %w", err)
		}
		if err == nil && (late || !found.mayHeal()) {
			fmt.Fprintf(out, "Winners: %d. Stored rows: %d, %.1f s after the burst.\n", seen.winners, rows, waited.Seconds())
			if err := found.err(); err != nil {
				return err
			}
			if seen.winners == 0 {
				return errors.New("no claim won, so the rehearsal shows nothing")
			}
			fmt.Fprintln(out, "Every winner has a row with the serial that was shown.")
			return nil
		}
		if pace.Sleep(ctx, pollInterval) != nil {
			return fmt.Errorf("the rehearsal was interrupted: %w", ctx.Err())
		}
	}
}

// inspect lists the rows only once none is pending. Listing makes the server write
// what is pending, which would hide a queue that does not.
func inspect(ctx context.Context, operator *client.Client, coupon int64, seen *answers) (rows int64, _ faults, _ error) {
	report, err := operator.Audit(ctx, coupon)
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
	listed, err := operator.AllIssuances(ctx, coupon)
	return int64(len(listed)), seen.compare(listed), err
}

// mayPass is false for a refusal that would only be repeated.
func mayPass(err error) bool {
	refusal, refused := errors.AsType[*client.Refusal](err)
	return !refused || refusal.Status >= http.StatusInternalServerError
}
