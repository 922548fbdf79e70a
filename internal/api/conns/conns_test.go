package conns

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t testing.TB, limit int, handler http.HandlerFunc) *Server {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	s := New(&http.Server{Handler: handler}, listener, limit, slog.New(slog.DiscardHandler))
	ended := make(chan error)
	go func() { ended <- s.Serve() }()
	t.Cleanup(func() {
		s.Close()
		assert.NoError(t, <-ended)
	})
	return s
}

func send(t *testing.T, s *Server, text string) net.Conn {
	c, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	require.NoError(t, c.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(c, text)
	require.NoError(t, err)
	return c
}

func requireAnswer(t *testing.T, c net.Conn) {
	t.Helper()
	status, err := bufio.NewReader(c).ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, status, "200 OK")
}

const (
	get  = "GET / HTTP/1.1\r\nHost: x\r\n"
	post = "POST / HTTP/1.1\r\nHost: x\r\n"
)

func answerAtOnce(http.ResponseWriter, *http.Request) {}

func TestAClientThatKeepsTheServerWaitingMakesWay(t *testing.T) {
	for name, sent := range map[string]string{
		"nothing": "", "one request": get + "\r\n", "half of the headers": get, "half of a body": post + "Content-Length: 2\r\n\r\n{",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, 1, answerAtOnce)
			send(t, s, sent)
			requireAnswer(t, send(t, s, get+"\r\n"))
		})
	}
}

func TestARequestThatIsBeingHandledKeepsItsConnection(t *testing.T) {
	entered, finish := make(chan struct{}), make(chan struct{})
	s := start(t, 1, func(http.ResponseWriter, *http.Request) {
		close(entered)
		<-finish
	})
	c := send(t, s, get+"\r\n")
	<-entered
	s.closeIdle(0, 1)
	close(finish)
	requireAnswer(t, c)
}

func TestARequestCountsAsUnfinishedUntilItHasArrivedOrItsClientLeaves(t *testing.T) {
	s := start(t, 10, func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil && r.ContentLength > 0 {
			Arrived(r)
		}
		<-r.Context().Done()
	})
	awaitHeld := func(want int) {
		t.Helper()
		require.Eventually(t, func() bool { return s.unfinished.held() == want }, time.Minute, time.Millisecond)
	}
	cookie := "Cookie: " + strings.Repeat("x", 20_000) + "\r\n"
	for begin, end := range map[string]string{get + cookie: "\r\n", post + cookie + "Content-Length: 2\r\n\r\n{": "}"} {
		held := len(begin) + headerLineBytes*strings.Count(begin, "\n") - ordinaryBytes
		c := send(t, s, begin)
		awaitHeld(held)
		_, err := io.WriteString(c, end)
		require.NoError(t, err)
		awaitHeld(0)

		c = send(t, s, begin)
		awaitHeld(held)
		require.NoError(t, c.Close())
		awaitHeld(0)
	}
}

func TestUnfinishedHeadersAreCutOffOldestFirst(t *testing.T) {
	const size = 900_000 // this server has net/http's own limit of 1 MiB
	s := start(t, 100, answerAtOnce)
	ordinary := send(t, s, get)
	large := make([]net.Conn, maxUnfinishedBytes/size+2)
	for i := range large {
		large[i] = send(t, s, get+"Cookie: "+strings.Repeat("x", size)+"\r\n")
		if i == 0 {
			require.Eventually(t, func() bool { return s.unfinished.held() > 0 }, time.Minute, time.Millisecond)
		}
	}
	_, err := large[0].Read(make([]byte, 1))
	require.Error(t, err)
	assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	assert.LessOrEqual(t, s.unfinished.held(), maxUnfinishedBytes)

	for _, c := range []net.Conn{ordinary, large[len(large)-1]} {
		_, err := io.WriteString(c, "\r\n")
		require.NoError(t, err)
		requireAnswer(t, c)
	}
}

func (u *unfinished) held() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return int(u.bytes)
}

// ordinaryRequest returns a function that does all that this package adds to a request.
func ordinaryRequest(t testing.TB) func() {
	s := start(t, 1, answerAtOnce)
	c := &conn{unfinished: &s.unfinished}
	r := httptest.NewRequestWithContext(context.WithValue(t.Context(), connKey{}, c), http.MethodPost, "/", nil)
	w := httptest.NewRecorder()
	return func() {
		s.follow(c, http.StateActive)
		s.http.Handler.ServeHTTP(w, r)
		s.follow(c, http.StateIdle)
	}
}

func TestAnOrdinaryRequestCostsNoAllocation(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(100, ordinaryRequest(t)))
}

func BenchmarkOrdinaryRequest(b *testing.B) {
	serve := ordinaryRequest(b)
	for b.Loop() {
		serve()
	}
}
