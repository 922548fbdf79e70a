package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHistorysCursorPassesNoEventThatCommitsLate(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n, stalled := d.serve(), d.serve() // one instance's redeems commit in turn
	c := n.stock(10)
	c.grant(n, users(1, 4))
	c.requireKept(4)
	// The trigger holds user-1's event between its insert and its commit.
	d.exec(`CREATE TRIGGER stall AFTER INSERT ON history FOR EACH ROW
		SET @got = IF(NEW.user_id = 'user-1', GET_LOCK(DATABASE(), 60), 0)`)
	holder := must(d.db.Conn(t.Context()))(t)
	defer holder.Close()
	must(holder.ExecContext(t.Context(), "DO GET_LOCK(DATABASE(), 0)"))(t)
	late := make(chan string, 1)
	go func() { late <- c.act(stalled, "redeem", "user-1", "A") }()
	until(t, func() bool {
		return d.number(t, "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User lock'") > 0
	})

	for _, user := range users(2, 4) {
		require.Equal(t, "redeemed by A", c.act(n, "redeem", user, "A"), "a redeem waits for no other instance's")
	}
	first := n.history(c, "?limit=3")
	must(holder.ExecContext(t.Context(), "DO RELEASE_LOCK(DATABASE())"))(t)
	require.Equal(t, "redeemed by A", <-late)

	var seen []string
	for _, e := range append(first.Items, n.history(c, "?cursor="+first.NextCursor).Items...) {
		seen = append(seen, e.UserID)
	}
	assert.Equal(t, []string{"", "user-2", "user-3", "user-4", "user-1"}, seen)
}

func TestHistoryTellsAReleaseThatGaveNothingBackFromOneThatDid(t *testing.T) {
	inBothModes(t, func(t *testing.T, a, b *instance) {
		c := a.stock(1)
		c.win(a, "ann")
		require.Equal(t, "issued", c.act(a, "release", "ann", "never paid"))
		require.Equal(t, "redeemed by paid", c.act(a, "redeem", "ann", "paid"))
		require.Equal(t, "redeemed by paid", c.act(a, "release", "ann", "another"))
		require.Equal(t, "issued", c.act(a, "release", "ann", "paid"))
		require.Equal(t, "issued", c.act(a, "release", "ann", "paid"))
		assert.Equal(t, []event{
			{Action: "bar", UserID: "ann", OrderID: "never paid"},
			{Action: "redeem", UserID: "ann", OrderID: "paid"},
			{Action: "bar", UserID: "ann", OrderID: "another"},
			{Action: "release", UserID: "ann", OrderID: "paid"},
		}, b.history(c, "?user_id=ann").Items)
	})
}
