package bench

import (
	"context"
	"fmt"
	"time"

	"coupond/internal/client"
	"coupond/test/bench/baseline"
	"coupond/test/load"
)

const (
	// endlessStock is the largest total that coupond takes.
	endlessStock = 100_000_000
	// fullBatch is the most users that issue-batch takes.
	fullBatch      = 1000
	createWorkers  = 64
	grantWorkers   = 4
	grantsReported = 1_000_000
	// drainPatience is how long a strategy that keeps its wins may take to store them.
	drainPatience = time.Minute
)

func usualTerms(total int64) client.Terms {
	return client.Terms{Name: "Benchmark", TotalQuantity: total, ValidityDays: 7}
}

type baselineOperator struct{ seeder baseline.Seeder }

func (o baselineOperator) create(ctx context.Context, count int, total int64) ([]int64, error) {
	return o.seeder.Create(ctx, count, total)
}

func (o baselineOperator) fill(ctx context.Context, coupon int64, users load.Users, count int64) error {
	return o.seeder.Grant(ctx, coupon, userIDs(users, 0, count))
}

type coupondOperator struct{ d *deployment }

func (o coupondOperator) create(ctx context.Context, count int, total int64) ([]int64, error) {
	ids := make([]int64, count)
	return ids, inParallel(ctx, createWorkers, count, func(ctx context.Context, i int) error {
		coupon, err := o.d.admin.Create(ctx, usualTerms(total))
		if err != nil {
			return fmt.Errorf("create a coupon: %w", err)
		}
		ids[i] = coupon.ID
		return nil
	})
}

// fill goes through issue-batch, at the pace that the queue allows.
func (o coupondOperator) fill(ctx context.Context, coupon int64, users load.Users, count int64) error {
	d := o.d
	return inParallel(ctx, grantWorkers, int((count+fullBatch-1)/fullBatch), func(ctx context.Context, batch int) error {
		first := int64(batch) * fullBatch
		if first > 0 && first%grantsReported == 0 {
			d.rig.logf("%s of %s holders", grouped(first), grouped(count))
		}
		waiting := userIDs(users, first, min(first+fullBatch, count))
		return await(ctx, "a batch of users to win", drainPatience, func() (_ bool, err error) {
			waiting, err = d.issueBatch(ctx, coupon, waiting)
			return len(waiting) == 0, err
		})
	})
}

// issueBatch returns the users who have to ask again.
func (d *deployment) issueBatch(ctx context.Context, coupon int64, users []string) ([]string, error) {
	answers, err := d.admin.IssueBatch(ctx, coupon, users)
	if isTemporary(client.Code(err)) {
		return users, nil
	}
	if err != nil {
		return nil, fmt.Errorf("issue-batch: %w", err)
	}
	if len(answers) != len(users) {
		return nil, fmt.Errorf("issue-batch gave %d answers for %d users", len(answers), len(users))
	}
	var again []string
	for i, answer := range answers {
		switch {
		case isTemporary(answer.Code):
			again = append(again, users[i])
		case answer.Code != client.Issued && answer.Code != alreadyIssued:
			return nil, fmt.Errorf("issue-batch refused a user with %s", answer.Code)
		}
	}
	return again, nil
}

func isTemporary(code string) bool {
	return code == queueFull || code == "RECOVERING" || code == "UNAVAILABLE" || code == "OUTCOME_UNKNOWN"
}

// userIDs returns the IDs of users from to end-1.
func userIDs(users load.Users, from, end int64) []string {
	ids := make([]string, 0, end-from)
	for n := from; n < end; n++ {
		ids = append(ids, users.ID(n))
	}
	return ids
}
