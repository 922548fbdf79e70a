package console_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/test/testbed"
)

const (
	hostile    = `<img src=x onerror="alert(1)"></h1><script>alert(2)</script> &amp; 새해`
	koreanUser = "김민준 & 1+1"
)

// desk is an operator's tab on an embedded coupond, with a client to check it by.
type desk struct {
	*tab
	server *testbed.Coupond
	api    *client.Client
}

func newDesk(t *testing.T, options testbed.CoupondOptions) *desk {
	t.Helper()
	server := testbed.CoupondFor(t, options)
	api := client.New(server.URL, testbed.AdminKey)
	if options.NoKeys {
		api = api.As("")
	}
	t.Cleanup(api.Close)
	return &desk{tab: newTab(t), server: server, api: api}
}

var keyless = testbed.CoupondOptions{NoKeys: true}

func (d *desk) create(name string, total int64) int64 {
	d.t.Helper()
	coupon, err := d.api.Create(d.t.Context(), client.Terms{Name: name, TotalQuantity: total})
	require.NoError(d.t, err)
	return coupon.ID
}

func (d *desk) open(id int64) {
	d.t.Helper()
	d.visit(fmt.Sprintf("%s/console#coupon=%d", d.server.URL, id))
}

func (d *desk) claim(id int64, user string) string {
	d.t.Helper()
	answer, err := d.api.Claim(d.t.Context(), id, user)
	require.NoError(d.t, err)
	return answer.Code
}

func TestTheKeyIsAskedForAndKeptByTheTabAlone(t *testing.T) {
	d := newDesk(t, testbed.CoupondOptions{})
	d.open(d.create("New year", 5))
	d.sees("#sign-in", "Admin key")
	for _, wrong := range [][2]string{{"틀린 키", "UNAUTHENTICATED"}, {testbed.APIKey, "FORBIDDEN"}} {
		d.fill("[type=password]", wrong[0])
		d.press(kb.Enter)
		d.sees("#sign-in .problem", wrong[1])
	}
	d.fill("[type=password]", testbed.AdminKey)
	d.press(kb.Enter)
	d.sees("#name", "New year")

	d.do(chromedp.Reload())
	d.sees("#name", "New year")
	d.until(`sessionStorage.length === 1 && localStorage.length === 0 && document.cookie === ""`)
	d.click("#sign-out")
	d.sees("#sign-in", "Admin key")
	d.until(`sessionStorage.length === 0 && !document.body.textContent.includes("New year")`)
}

func TestACouponIsCreatedInLocalTime(t *testing.T) {
	d := newDesk(t, keyless)
	d.visit(d.server.URL + "/console/")
	d.sees("#list", "No coupons yet")
	d.click("#new")
	d.sees("#zone", "Asia/Seoul")
	const metadata = `{"sku":9007199254740993}`
	for name, value := range map[string]string{
		"name": "설날 쿠폰", "key": "설날", "total_quantity": "5000", "access": "public", "validity_days": "7",
		"starts_at": "2090-03-01T00:00", "ends_at": "2090-02-01T00:00", "valid_until": "2090-04-01T09:00", "metadata": "{sku",
	} {
		d.fill("#create-dialog [name="+name+"]", value)
	}
	d.click("[name=paused]")
	d.sees("[name=starts_at] + small", "Mar 1, 2090, 00:00:00 GMT+9")

	d.click("#create-dialog .primary")
	d.sees("#create-dialog .problem", "Metadata must be JSON")
	d.fill("[name=metadata]", metadata)
	d.click("#create-dialog .primary")
	d.sees("#create-dialog .problem", "INVALID_REQUEST ends_at must be after starts_at")
	d.fill("[name=ends_at]", "2090-03-02T09:30")
	d.click("#create-dialog .primary")
	d.sees("#summary", "paused, starts in")
	d.sees("#terms", "9007199254740993")
	d.sees("#coupons", "설날 쿠폰")

	page, err := d.api.Coupons(t.Context(), client.Cursor{})
	require.NoError(t, err)
	require.Len(t, page.Items, 1)
	assert.Equal(t, client.Terms{
		Key: "설날", Name: "설날 쿠폰", TotalQuantity: 5000, Access: "public", ValidityDays: 7, Paused: true,
		StartsAt:   time.Date(2090, 2, 28, 15, 0, 0, 0, time.UTC),
		EndsAt:     time.Date(2090, 3, 2, 0, 30, 0, 0, time.UTC),
		ValidUntil: time.Date(2090, 4, 1, 0, 0, 0, 0, time.UTC),
		Metadata:   []byte(metadata),
	}, page.Items[0].Terms)

	d.fill("#find input", "no such key?")
	d.press(kb.Enter)
	d.sees("#live-problem", "COUPON_NOT_FOUND")
	d.fill("#find input", "설날")
	d.press(kb.Enter)
	d.sees("#name", "설날 쿠폰")
}

func TestACouponIsRunByKeyboard(t *testing.T) {
	d := newDesk(t, keyless)
	id := d.create("Flash sale", 10)
	d.open(id)
	d.sees("#state", "Open")

	d.press(kb.Tab, kb.Enter)
	d.sees("#state", "Paused")
	assert.Equal(t, "PAUSED", d.claim(id, "early"))
	d.press(kb.Enter)
	d.sees("#state", "Open")
	assert.Equal(t, client.Issued, d.claim(id, "early"))

	// Somebody else tops up while the dialog is open, and is not overwritten.
	d.press(kb.Tab, kb.Enter, "5")
	d.sees("#new-total", "from 10 to 15")
	_, err := d.api.Patch(t.Context(), id, client.Edit{TotalQuantity: new(int64(100))})
	require.NoError(t, err)
	d.sees("#stock", "of 100")
	d.press(kb.Enter)
	d.sees("#top-up-dialog .problem", "VERSION_MISMATCH")
	d.sees("#new-total", "from 100 to 105")
	d.press(kb.Enter)
	d.sees("#stock", "104 of 105")
	d.until(`document.activeElement.id === "top-up"`)

	// The confirmation opens on Cancel, so a second Enter archives nothing.
	d.press(kb.Tab, kb.Tab, kb.Enter)
	d.sees("#archive-dialog", "Archive Flash sale?")
	d.press(kb.Enter)
	d.until(`document.activeElement.id === "archive"`)
	assert.Equal(t, client.Issued, d.claim(id, "late"))
	d.press(kb.Enter, kb.Tab, kb.Enter)
	d.sees("#state", "Archived")
	assert.Equal(t, "ENDED", d.claim(id, "too late"))
}

func TestUsersTextStaysText(t *testing.T) {
	d := newDesk(t, keyless)
	id := d.create(hostile+strings.Repeat("W", 400), 10)
	for _, user := range []string{koreanUser, hostile} {
		require.Equal(t, client.Issued, d.claim(id, user))
	}
	_, err := d.api.Redeem(t.Context(), id, koreanUser, hostile)
	require.NoError(t, err)

	d.open(id)
	d.sees("#name", hostile)
	d.sees("#coupons", hostile)
	lookUp := func(user string) {
		d.until(`!document.querySelector("[aria-busy=true]")`) // a busy form ignores Enter
		d.fill("#lookup input", user)
		d.press(kb.Enter)
	}
	lookUp("<b>nobody</b>")
	d.sees("#holding", "<b>nobody</b> has not won")
	lookUp(hostile)
	d.sees("#holding", hostile)
	lookUp(" " + koreanUser + " ")
	d.sees("#holding", koreanUser)
	d.sees("#holding .badge", "Redeemed")
	d.sees("#history", "Redeem "+hostile)
	d.until(`document.scripts.length === 1 && !document.querySelector("img[onerror]")`)

	d.click("#export")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		export, err := os.ReadFile(filepath.Join(d.downloads, fmt.Sprintf("coupon-%d-issuances.csv", id)))
		assert.NoError(c, err)
		assert.Contains(c, string(export), koreanUser)
	}, patience, glance)

	for _, width := range []int64{320, 390, 800, 1280} {
		d.do(chromedp.EmulateViewport(width, 800))
		d.until(fmt.Sprintf(`innerWidth === %d && document.documentElement.scrollWidth <= innerWidth`, width))
	}
	d.click("#archive")
	d.sees("#archive-dialog", hostile)
}

func TestTheListIsPaged(t *testing.T) {
	d := newDesk(t, keyless)
	for i := range 23 {
		d.create(fmt.Sprint("Coupon ", i), 1)
	}
	d.visit(d.server.URL + "/console")
	d.until(`document.querySelectorAll("#coupons a").length === 20`)
	d.click("#next")
	d.until(`document.querySelectorAll("#coupons a").length === 3 && document.querySelector("#next").disabled`)
	d.click("#previous")
	d.until(`document.querySelectorAll("#coupons a").length === 20`)
	d.click("#coupons a")
	d.sees("#name", "Coupon ")
}

func TestADropIsChartedUntilTheServerStops(t *testing.T) {
	d := newDesk(t, keyless)
	id := d.create("Drop", 30)
	d.open(id)
	d.sees("#stock", "30 of 30")

	users := make([]string, 100)
	for i := range users {
		users[i] = fmt.Sprint("u-", i)
	}
	_, err := d.api.IssueBatch(t.Context(), id, users)
	require.NoError(t, err)
	d.sees("#state", "Sold out")
	d.sees("#coupons", "0 of 30 left")
	d.sees("#claims", "100 so far")
	d.sees("#outcomes", "Sold out")
	d.sees("#oldest", "every win is written")
	d.until(`["#stock .area", "#claims [data-series=SOLD_OUT] .area"].every(s => document.querySelector(s).getBBox().height > 10)`)

	d.server.Close()
	d.sees("#live-problem", "coupond did not answer")
}

func TestRatesFollowTheRunningTotals(t *testing.T) {
	d := newDesk(t, keyless)
	d.visit(d.server.URL + "/console")
	for _, step := range []struct {
		second, issued int
		want           string
	}{{1, 5000, "–"}, {2, 6000, "1,000"}, {4, 7000, "500"}, {5, 10, "–"}, {6, 30, "20"}} {
		shown, err := chromedp.Run(d.ctx, chromedp.Evaluate[string](fmt.Sprintf(`import("./console/live.js").then(live => {
			performance.now = () => %d * 1000;
			live.record({coupon: {remaining_quantity: 1, total_quantity: 1}, backlog: 0, oldest_unwritten_ms: 0, claims: {ISSUED: %d}});
			return document.querySelector("#claims strong").textContent;
		})`, step.second, step.issued), chromedp.EvalAwaitPromise))
		require.NoError(t, err)
		assert.Equal(t, step.want, shown, "second %d", step.second)
	}
}
