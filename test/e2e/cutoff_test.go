package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/issuance"
	"coupond/test/testbed"
)

// retryCodes say that nothing was taken, and that the instance cannot know more.
var retryCodes = []string{"UNAVAILABLE", "RECOVERING"}

// orRetry lists the true answers of an instance that may not know.
func orRetry(codes ...string) []string { return append(codes, retryCodes...) }

func TestCutOffInstanceDoesNotServeAKeyThatHasMoved(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a := d.serve()
	b, link := d.serveThroughProxy()
	last, next := a.create(client.Terms{Key: "friday", TotalQuantity: 10}), a.stock(10)
	claimByKey := func() reply {
		return b.send(client.Request{Method: http.MethodPost, Path: "/coupons/friday/issue", User: "ann"})
	}
	require.Equal(t, last.ID, decode[client.Coupon](t, b.call(http.MethodGet, "/coupons/friday", "")).ID)

	link.Sever()
	last.edit(a, `{"key": null}`)
	next.edit(a, `{"key": "friday"}`)
	// With no way to the store, B cannot have the new state.
	assert.Contains(t, retryCodes, claimByKey().code())
	assert.Contains(t, retryCodes, b.call(http.MethodGet, "/coupons/friday", "").code())
	batch := b.call(http.MethodPost, "/coupons/friday/issue-batch", `{"user_ids": ["bob"]}`)
	assert.Regexp(t, "UNAVAILABLE|RECOVERING", batch.body)

	require.NoError(t, link.Heal())
	var won reply
	until(t, func() bool {
		won = claimByKey()
		return won.status != http.StatusServiceUnavailable
	})
	assert.Equal(t, next.ID, decode[client.Issuance](t, won).CouponID)
	assert.Zero(t, must(a.api.Audit(t.Context(), last.ID))(t).Holders)
}

func TestCutOffInstanceDoesNotShowACouponThatWasHidden(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a := d.serve(takingTokens...)
	b, link := d.serveThroughProxy(takingTokens...)
	c := a.create(client.Terms{TotalQuantity: 10, Access: "public"})
	ann, anyone := b.asUser("ann"), b.as("")
	require.Equal(t, http.StatusOK, anyone.call(http.MethodGet, c.path(""), "").status)

	link.Sever()
	c.edit(a, `{"access": "backend"}`)
	throughout(recoveryTime, func() {
		require.Contains(t, orRetry("UNAUTHENTICATED"), anyone.call(http.MethodGet, c.path(""), "").code())
		require.Contains(t, orRetry("COUPON_NOT_FOUND"), ann.call(http.MethodGet, c.path(""), "").code())
		require.Contains(t, orRetry("COUPON_NOT_FOUND"), c.claim(ann, "ann").Code)
	})

	require.NoError(t, link.Heal())
	until(t, func() bool { return ann.call(http.MethodGet, c.path(""), "").code() == "COUPON_NOT_FOUND" })
}

func TestCutOffInstanceStopsWinningOnceItIsGivenUpOn(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	a := d.serve()
	b, link := d.serveThroughProxy()
	c := a.stock(100)
	link.Sever()
	c.grant(b, users(1, 60))

	d.awaitHeartbeats(1)
	throughout(time.Second, func() { require.Contains(t, retryCodes, c.claim(b, "too-late").Code) })
	// Had B gone on, this flush would take wins that nobody waits for.
	d.flush()
	assert.Equal(t, tally{"ALREADY_ISSUED": 60, "ISSUED": 10}, c.insist(users(1, 70), a))
	throughout(time.Second, func() { require.Contains(t, retryCodes, c.claim(b, "too-late").Code) })

	require.NoError(t, link.Heal())
	assert.Equal(t, tally{"ISSUED": 30, "SOLD_OUT": 20}, c.insist(users(71, 120), b))
	c.requireKept(100)
	assert.Zero(t, a.hold())
}

func TestCutOffInstanceDoesNotAnswerForAHoldThatWasLifted(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.serve()
	c := n.stock(10)
	require.NoError(t, n.Stop())
	require.Zero(t, d.run("adopt", "--restored").status)
	n, link := d.serveThroughProxy()
	require.Equal(t, tally{"PAUSED": 1}, c.insist([]string{"ann"}, n))

	link.Sever()
	require.Zero(t, d.run("resume").status)
	assert.Contains(t, orRetry("ISSUED"), c.claim(n, "ann").Code)
	assert.NotContains(t, n.call(http.MethodGet, c.path(""), "").body, `"state":"paused"`)
}

func TestLosingMySQLInTheMiddleOfALoweringGivesNoFalseAnswer(t *testing.T) {
	t.Parallel()
	const edit = "UPDATE coupons SET"
	for name, setTrap := range map[string]func(*testbed.Proxy){
		"before the commit": func(link *testbed.Proxy) { link.OnRequest(edit, link.Sever) },
		"at the commit":     func(link *testbed.Proxy) { link.OnRequest(edit, func() { link.OnReplyTo("COMMIT", link.Sever) }) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t)
			n, link := d.serveThroughProxy()
			c := n.stock(500)
			c.grant(n, users(1, 10))
			c.requireKept(10)

			setTrap(link)
			require.Equal(t, http.StatusServiceUnavailable, c.patch(n, `{"total_quantity": 10}`).status)
			answers, user := tally{}, 10
			throughout(2*issuance.LockLease, func() {
				user++
				answers[c.claim(n, fmt.Sprint("user-", user)).Code]++
			})

			total := d.number(t, "SELECT total_quantity FROM coupons")
			truth := map[int]string{10: "SOLD_OUT", 500: "ISSUED"}[total]
			require.Subset(t, orRetry(truth), slices.Collect(maps.Keys(answers)), "with a total of %d", total)
			require.NoError(t, link.Heal())
			assert.Equal(t, 520-total, c.insist(users(1, 520), n)["SOLD_OUT"])
			c.requireKept(total)
		})
	}
}
