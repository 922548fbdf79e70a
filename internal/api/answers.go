package api

import "coupond/issuance"

// These are the answers that differ from a type of the domain. The others, such as
// an issuance or an event, are written by their own struct tags.

type couponAnswer struct {
	ID int64 `json:"id"`
	issuance.Terms
	Version    int64            `json:"version"`
	Issued     int64            `json:"issued_quantity"`
	Remaining  int64            `json:"remaining_quantity"`
	State      issuance.State   `json:"state"`
	ServerTime issuance.Instant `json:"server_time"`
}

func showCoupon(view issuance.CouponView) couponAnswer {
	return couponAnswer{
		ID: view.ID, Terms: view.Terms, Version: view.Version,
		Issued: view.Issued, Remaining: view.Remaining(), State: view.State(), ServerTime: view.Now,
	}
}

type statsAnswer struct {
	Coupon            couponAnswer            `json:"coupon"`
	Backlog           int64                   `json:"backlog"`
	OldestUnwrittenMS int64                   `json:"oldest_unwritten_ms"`
	Claims            map[issuance.Code]int64 `json:"claims"`
}

func showStats(stats issuance.Stats) statsAnswer {
	answer := statsAnswer{Coupon: showCoupon(stats.CouponView), Backlog: stats.Backlog, Claims: stats.Claims}
	if stats.OldestUnwritten != 0 {
		answer.OldestUnwrittenMS = max(stats.Now.Sub(stats.OldestUnwritten).Milliseconds(), 0)
	}
	return answer
}

type pageAnswer[T any] struct {
	Items      []T           `json:"items"`
	NextCursor issuance.Text `json:"next_cursor"`
}

func showAsIs[T any](item T) T { return item }
