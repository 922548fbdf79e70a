package bench

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"coupond/internal/client"
	"coupond/test/load"
	"coupond/test/testbed"
)

const (
	usualConnections = 256
	// claimsWithinQueue fit in the default queue, so that a run of them measures
	// deciding and not the store.
	claimsWithinQueue = 50_000
)

func asOperator(path string) load.Request {
	return load.Request{Method: http.MethodGet, Path: path, Credential: testbed.AdminKey}
}

// rateOf runs a plan in which every request must have the one outcome.
func rateOf(ctx context.Context, plan load.Plan, outcome string) (float64, error) {
	result, err := load.Run(ctx, plan)
	if err != nil {
		return 0, err
	}
	if len(result.Outcomes) != 1 || result.Outcomes[outcome].Count() == 0 {
		return 0, fmt.Errorf("wanted only %s, and got %s", outcome, result)
	}
	return result.Outcomes[outcome].PerSecond, ctx.Err()
}

// compareRoutes holds a read against /healthz, and claims in batches against single ones.
func (r *Rig) compareRoutes(ctx context.Context, pace Pace) ([]finding, error) {
	d, err := r.deploy(ctx, strategyNamed(coupond), tuning{})
	if err != nil {
		return nil, err
	}
	defer d.close()
	gone, err := d.createOne(ctx, dropStock)
	if err != nil {
		return nil, err
	}
	if err := d.grant(ctx, gone, r.crowd(), dropStock); err != nil {
		return nil, err
	}
	get := func(path string) func() (float64, error) {
		shape := d.target.Cycle(load.Request{Method: http.MethodGet, Path: path})
		return func() (float64, error) { return rateOf(ctx, d.plan(shape, usualConnections, pace.Duration/2), load.OK) }
	}
	rates, err := interleave(pace.Rounds, get("/healthz"), get(client.CouponPath(gone, "")))
	if err != nil {
		return nil, err
	}
	findings := []finding{share("GET /coupons/{id}", rates[1], "/healthz", rates[0], 80)}

	for _, state := range []claimState{{"sold out", soldOut, gone}, {"all win", client.Issued, 0}} {
		keyed := func(coupon int64) load.Shape { return d.target.Claims(r.crowd(), coupon) }
		batched := func(coupon int64) load.Shape { return d.batches(coupon, r.crowd()) }
		rates, err := interleave(pace.Rounds, d.decisions(ctx, state, pace, keyed, 1), d.decisions(ctx, state, pace, batched, rangeSize))
		if err != nil {
			return findings, fmt.Errorf("%s: %w", state.name, err)
		}
		what := fmt.Sprintf("%s: claims in batches of %d (%s/s), against single ones (%s/s)", state.name, rangeSize, number(rates[1]), number(rates[0]))
		findings = append(findings, finding{what, rates[1] / rates[0], "x", atLeast(3)})
	}
	return findings, nil
}

// share is one rate as a percentage of another.
func share(name string, rate float64, otherName string, otherRate, least float64) finding {
	what := fmt.Sprintf("%s (%s/s), against %s (%s/s)", name, number(rate), otherName, number(otherRate))
	return finding{what, 100 * rate / otherRate, "%", atLeast(least)}
}

// claimState is a coupon at which every claim gets the same code.
type claimState struct {
	name, code string
	coupon     int64 // zero for a fresh one each time
}

// decisions returns a measure of the claims a second that get the state's code.
func (d *deployment) decisions(
	ctx context.Context, state claimState, pace Pace, shape func(coupon int64) load.Shape, perRequest int64,
) func() (float64, error) {
	return func() (_ float64, err error) {
		coupon, fresh := state.coupon, state.coupon == 0
		if fresh {
			if coupon, err = d.createOne(ctx, endlessStock); err != nil {
				return 0, err
			}
		}
		plan := d.plan(shape(coupon), usualConnections, pace.Duration/2)
		if perRequest > 1 {
			plan.Connections = sqlConnections
		}
		var decided, wins int64
		mark := []byte(`"code":"` + state.code + `"`)
		if fresh {
			plan.Requests, mark = claimsWithinQueue/perRequest, []byte(`"serial":`)
		}
		plan.Observe = func(reply load.Reply) { decided += int64(bytes.Count(reply.Body, mark)) }
		result, err := load.Run(ctx, plan)
		if err != nil {
			return 0, err
		}
		if decided != result.Sent()*perRequest {
			return 0, fmt.Errorf("only %d of %d claims got %s (%s)", decided, result.Sent()*perRequest, state.code, result)
		}
		if fresh {
			wins = decided
		}
		return float64(decided) / result.Elapsed.Seconds(), d.awaitRows(ctx, coupon, wins)
	}
}
