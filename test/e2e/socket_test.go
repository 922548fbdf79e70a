package e2e

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// socket is a connection to an instance, without the retries and pooling of an HTTP client.
type socket struct {
	net.Conn
	answers *bufio.Reader
	// toldToClose says that the last answer had Connection: close.
	toldToClose bool
}

func tryDial(t *testing.T, addr string) (*socket, error) {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.Close() })
	return &socket{Conn: conn, answers: bufio.NewReader(conn)}, conn.SetDeadline(time.Now().Add(patience))
}

func dial(t *testing.T, addr string) *socket {
	t.Helper()
	s, err := tryDial(t, addr)
	require.NoError(t, err)
	return s
}

// ask sends a request, or the rest of one, and reads the answer.
func (s *socket) ask(request string) (reply, error) {
	if _, err := io.WriteString(s, request); err != nil {
		return reply{}, err
	}
	response, err := http.ReadResponse(s.answers, nil)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	s.toldToClose = response.Close
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body)}, err
}
