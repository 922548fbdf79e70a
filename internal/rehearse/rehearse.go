// Package rehearse runs a drop of a throwaway coupon on a live deployment, and
// compares what clients were told with the rows that were stored. Its steps are
// [Start], [Rehearsal.Burst], [Rehearsal.Check] and [Rehearsal.Archive].
package rehearse

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"coupond/internal/client"
	"coupond/internal/pace"
)

const (
	// callTimeout bounds creating and archiving, which an interrupt does not cut short.
	callTimeout = 30 * time.Second
	// couponLifetime ends the coupon of a rehearsal that was killed before it could archive.
	couponLifetime = 24 * time.Hour
)

// Rehearsal is one throwaway drop.
type Rehearsal struct {
	CouponID int64

	options  Options
	operator *client.Client
	answers  *answers
}

// Start checks the options and creates the coupon. The caller must archive it.
func Start(ctx context.Context, o Options) (*Rehearsal, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	operator := client.New(o.URL, o.key())
	id, err := create(ctx, operator, o)
	if err != nil {
		operator.Close()
		return nil, err
	}
	return &Rehearsal{CouponID: id, options: o, operator: operator, answers: newAnswers(o.Stock, o.Users)}, nil
}

func create(ctx context.Context, operator *client.Client, o Options) (int64, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	coupon, err := operator.Create(ctx, client.Terms{
		Name: "Rehearsal", TotalQuantity: o.Stock, Access: "backend",
		EndsAt: time.Now().Add(o.Duration + couponLifetime).Truncate(time.Second),
	})
	if code := client.Code(err); code == "UNAUTHENTICATED" || code == "FORBIDDEN" {
		return 0, fmt.Errorf("--admin-key must be an admin key of the deployment: %w", err)
	}
	if err != nil {
		return 0, fmt.Errorf("create the coupon: %w", err)
	}
	return coupon.ID, nil
}

// Archive ends the rehearsal, even if ctx has ended. It tries again while the
// deployment is unavailable, as it may be after a burst that was too much for it.
func (r *Rehearsal) Archive(ctx context.Context) error {
	defer r.operator.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	archive := func() (client.Coupon, error) { return r.operator.Archive(ctx, r.CouponID) }
	if _, err := pace.Retry(ctx, archive, isTemporary); err != nil {
		return fmt.Errorf("coupon %d is not archived (POST %s does it): %w", r.CouponID, client.CouponPath(r.CouponID, "/archive"), err)
	}
	return nil
}

// isTemporary is false for a refusal that would only be repeated.
func isTemporary(err error) bool {
	refusal, refused := errors.AsType[*client.Refusal](err)
	return !refused || refusal.Status >= http.StatusInternalServerError
}

func interrupted(ctx context.Context) error {
	return fmt.Errorf("the rehearsal was interrupted: %w", ctx.Err())
}
