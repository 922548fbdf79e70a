package console_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

const (
	patience = time.Minute
	glance   = 25 * time.Millisecond
)

// tab is a Chromium on a laptop in Seoul, which a test works as an operator would.
type tab struct {
	t         *testing.T
	ctx       context.Context
	downloads string
}

// newTab fails the test if the page throws or breaks its content policy.
func newTab(t *testing.T) *tab {
	t.Helper()
	path, err := testbed.Chromium(t.Context())
	require.NoError(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopBrowser := chromedp.NewExecAllocator(t.Context(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &tab{t: t, ctx: ctx, downloads: t.TempDir()}

	messages := chromedp.Console(ctx)
	var listener sync.WaitGroup
	listener.Go(func() {
		for message, err := range messages {
			// The browser logs every refusal as a network error.
			if err == nil && message.Source != "network" && (message.IsException() || message.Type == chromedp.ConsoleError) {
				t.Errorf("the page logged: %s", message)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		listener.Wait()
	})

	_, err = chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Seoul"})
	require.NoError(t, err)
	_, err = chromedp.Call(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: b.downloads,
	})
	require.NoError(t, err)
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func (b *tab) visit(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.querySelector(%q).checkVisibility()`, selector))
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// fill sets a field as a paste or a date picker does, and leaves the focus in it.
func (b *tab) fill(selector, value string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.querySelector(%q).checkVisibility()`, selector))
	b.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`{
		const field = document.querySelector(%q);
		field.focus();
		field.value = %q;
		field.dispatchEvent(new Event("input", {bubbles: true}));
	}`, selector, value)))
}

func (b *tab) press(keys ...string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// until waits for a JavaScript condition.
func (b *tab) until(condition string) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(c *assert.CollectT) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](condition))
		assert.NoError(c, err)
		assert.True(c, holds)
	}, patience, glance, condition)
}

// sees waits until an element is visible and holds the text.
func (b *tab) sees(selector, want string) {
	b.t.Helper()
	script := fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join("\n")`, selector)
	require.EventuallyWithT(b.t, func(c *assert.CollectT) {
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script))
		assert.NoError(c, err)
		assert.Contains(c, text, want)
	}, patience, glance, selector)
}
