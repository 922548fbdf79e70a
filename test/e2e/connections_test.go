package e2e

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

const probe = "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"

// post returns the start of a backend's request, without the end of its headers.
func (c *coupon) post(route string) string {
	return "POST " + c.path(route) + " HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + testbed.APIKey + "\r\n"
}

func (c *coupon) rawClaim(user string) string {
	return c.post("/issue") + "X-User-Id: " + user + "\r\nContent-Length: 0\r\n\r\n"
}

// withDescriptors returns a program that runs coupond under a limit on open files.
func withDescriptors(t *testing.T, limit int) string {
	path := filepath.Join(t.TempDir(), "coupond")
	script := fmt.Sprintf("#!/bin/sh\nulimit -n %d && exec '%s' \"$@\"\n", limit, binary(t))
	// A process that another test starts meanwhile would inherit the open file, which then cannot be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(path, []byte(script), 0o700))
	return path
}

func TestIdleClientsTakeNeitherTheWritersDescriptorsNorANewCallersPlace(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.attach(testbed.CoupondFor(t, testbed.CoupondOptions{Binary: withDescriptors(t, 1024), Args: append(d.flags, "--shutdown-delay=0s")}))
	c := n.stock(10)
	for range 1100 {
		_, err := io.WriteString(dial(t, n.Addr), probe)
		require.NoError(t, err)
	}
	// From here on, the instance must open new connections to Redis.
	require.NoError(t, d.redis.Client().ClientKillByFilter(t.Context(), "TYPE", "normal").Err())

	until(t, func() bool {
		got, err := dial(t, n.Addr).ask(c.rawClaim("newcomer"))
		require.NoError(t, err)
		return got.status == http.StatusOK || got.code() == "ALREADY_ISSUED"
	})
	until(t, func() bool { return c.rows(t) == 1 })
	assert.NotContains(t, n.Log(), "too many open files")
	assert.Contains(t, n.Log(), "at --max-connections")
}

func TestAConnectionLimitThatLeavesNoDescriptorsIsRefused(t *testing.T) {
	t.Parallel()
	_, err := testbed.StartCoupond(t.Context(), testbed.CoupondOptions{Binary: withDescriptors(t, 1024), Args: []string{"--max-connections=1000"}})
	assert.ErrorContains(t, err, "--max-connections must be from 1 to 512")
}

// callUntil makes calls on one connection after another, as a careful client does, until
// done or until it cannot connect. It returns the error of a call that got no answer.
func callUntil(t *testing.T, addr string, done func() bool, request func() string) error {
	for !done() {
		s, err := tryDial(t, addr)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return nil
		}
		for err == nil && !s.toldToClose && !done() {
			_, err = s.ask(request())
		}
		if err != nil {
			return err
		}
		_ = s.Close()
	}
	return nil
}

func TestBusyClientsTakeTurnsAtTheConnectionLimit(t *testing.T) {
	t.Parallel()
	n := embed(t).serve("--max-connections=2")
	var newcomerServed atomic.Bool
	var calls atomic.Int64
	var callers sync.WaitGroup
	for range 2 {
		callers.Go(func() {
			assert.NoError(t, callUntil(t, n.Addr, newcomerServed.Load, func() string { calls.Add(1); return probe }))
		})
	}
	until(t, func() bool { return calls.Load() > 100 })
	_, err := dial(t, n.Addr).ask(probe)
	assert.NoError(t, err)
	newcomerServed.Store(true)
	callers.Wait()
}

func TestAnIdleConnectionIsClosedAfterItsTimeout(t *testing.T) {
	t.Parallel()
	s := dial(t, embed(t).serve("--idle-timeout=100ms").Addr)
	must(s.ask(probe))(t)
	_, err := s.answers.ReadByte()
	assert.ErrorIs(t, err, io.EOF)
}

func TestTheSlowestUnfinishedBodiesMakeWay(t *testing.T) {
	t.Parallel()
	const body = `{"user_ids": ["slow"]}`
	// Each body is sent up to its last bytes, and together they pass 16 MiB.
	const senders, size = 24, 1_000_000
	padded := body + strings.Repeat(" ", size-len(body))
	for name, unfinished := range map[string]struct{ start, end string }{
		"with a length": {fmt.Sprintf("Content-Length: %d\r\n\r\n%s", size+1, padded), " "},
		"in chunks":     {fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", size, padded), "0\r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			n := embed(t).serve()
			c := n.stock(2000)
			small := dial(t, n.Addr)
			must(io.WriteString(small, c.post("/issue-batch")+"Content-Length: "+strconv.Itoa(len(body))+"\r\n\r\n"))(t)
			slow := make([]*socket, senders)
			for i := range slow {
				slow[i] = dial(t, n.Addr)
				_, _ = io.WriteString(slow[i], c.post("/issue-batch")+unfinished.start) // it may be cut off already
			}
			until(t, func() bool { return strings.Contains(n.Log(), "cut off the slowest sender") })

			assertOK(t, must(small.ask(body))(t), "ISSUED")
			c.win(n, "ordinary")
			c.grant(n, users(1, 1000))
			answered := 0
			for _, s := range slow {
				if got, err := s.ask(unfinished.end); err == nil && got.status == http.StatusOK {
					answered++
				}
			}
			assert.Positive(t, answered)
			assert.Less(t, answered, senders)
		})
	}
}

func TestSIGTERMResetsNoKeepAliveCaller(t *testing.T) {
	t.Parallel()
	for _, delay := range []string{"500ms", "0s"} {
		t.Run(delay, func(t *testing.T) {
			n := deploy(t).serve("--shutdown-delay", delay)
			c := n.stock(1_000_000)
			var calls atomic.Int64
			var callers sync.WaitGroup
			for range 32 {
				callers.Go(func() {
					claim := func() string {
						time.Sleep(rand.N(10 * time.Millisecond)) // so that the connection is idle for some of the time
						return c.rawClaim(strconv.FormatInt(calls.Add(1), 10))
					}
					assert.NoError(t, callUntil(t, n.Addr, func() bool { return false }, claim))
				})
			}
			until(t, func() bool { return calls.Load() > 500 })
			assert.NoError(t, n.Stop())
			callers.Wait()
			assert.EqualValues(t, calls.Load(), c.rows(t))
		})
	}
}

func TestAnswersSayCloseDuringTheShutdownDelay(t *testing.T) {
	t.Parallel()
	n := embed(t).serve("--shutdown-delay=1m")
	idle := dial(t, n.Addr)
	must(idle.ask(probe))(t)
	require.False(t, idle.toldToClose)

	require.NoError(t, syscall.Kill(n.PID(), syscall.SIGTERM))
	until(t, func() bool { return n.call(http.MethodGet, "/readyz", "").status == http.StatusServiceUnavailable })
	assertOK(t, must(idle.ask(probe))(t), "alive")
	assert.True(t, idle.toldToClose)
}
