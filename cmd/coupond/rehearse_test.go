package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/client"
	"coupond/internal/rehearse"
)

const stock = 10

// shop stands in for a deployment, because a real one cannot be made to break its promises.
type shop struct {
	stock int
	// list turns the true issuances into the rows that are listed.
	list func([]client.Issuance) []client.Issuance
	// onWin runs after a win is recorded and before it is answered.
	onWin        func(serial int64)
	busyArchives int
	// intercept, if set, answers every claim, as a proxy might.
	intercept http.HandlerFunc
	audit     client.Report

	mu       sync.Mutex
	policy   client.Terms
	won      []client.Issuance
	archived bool
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Header.Get("Authorization") != "Bearer right" {
		http.Error(w, `{"code":"UNAUTHENTICATED"}`, http.StatusUnauthorized)
		return
	}
	switch r.URL.Path {
	case "/coupons":
		_ = json.NewDecoder(r.Body).Decode(&s.policy)
		fmt.Fprint(w, `{"id":7}`)
	case "/coupons/7/issue":
		if s.intercept != nil {
			s.intercept(w, r)
			return
		}
		s.claim(w, r.Header.Get("X-User-Id"))
	case "/coupons/7/issuances":
		rows := slices.Clone(s.won)
		if s.list != nil {
			rows = s.list(rows)
		}
		_ = json.NewEncoder(w).Encode(client.Page[client.Issuance]{Items: rows})
	case "/coupons/7/audit":
		_ = json.NewEncoder(w).Encode(s.audit)
	case "/coupons/7/archive":
		if s.busyArchives > 0 {
			s.busyArchives--
			http.Error(w, `{"code":"RECOVERING"}`, http.StatusServiceUnavailable)
			return
		}
		s.archived = true
		fmt.Fprint(w, `{"id":7}`)
	}
}

func (s *shop) claim(w http.ResponseWriter, user string) {
	if i := slices.IndexFunc(s.won, func(won client.Issuance) bool { return won.UserID == user }); i >= 0 {
		http.Error(w, fmt.Sprintf(`{"code":"ALREADY_ISSUED","issuance":{"serial":%d}}`, i+1), http.StatusConflict)
		return
	}
	if len(s.won) >= s.stock {
		http.Error(w, `{"code":"SOLD_OUT"}`, http.StatusConflict)
		return
	}
	serial := int64(len(s.won) + 1)
	s.won = append(s.won, client.Issuance{UserID: user, Serial: serial})
	if s.onWin != nil {
		s.onWin(serial)
	}
	fmt.Fprintf(w, `{"serial":%d}`, serial)
}

// options parses a command line for a rehearsal of 100 claims by 40 users.
func options(t *testing.T, url string, more ...string) rehearse.Options {
	t.Helper()
	var o rehearse.Options
	_, err := kong.Must(&o).Parse(append([]string{
		url, "--admin-key=right", fmt.Sprint("--stock=", stock), "--users=40", "--rate=1000", "--duration=100ms", "--connections=4",
	}, more...))
	require.NoError(t, err)
	return o
}

func (s *shop) rehearse(ctx context.Context, t *testing.T, more ...string) (string, error) {
	t.Helper()
	server := httptest.NewServer(s)
	defer server.Close()
	var out strings.Builder
	command := rehearseCmd{options(t, server.URL, more...)}
	err := command.Run(&env{ctx: ctx, stdout: &out})
	return out.String(), err
}

func TestARehearsalWaitsForLateRowsAndABusyArchive(t *testing.T) {
	reads := 0
	s := &shop{stock: stock, busyArchives: 1, list: func(rows []client.Issuance) []client.Issuance {
		reads++
		if reads == 1 {
			return rows[:3]
		}
		return rows
	}}
	out, err := s.rehearse(t.Context(), t)
	require.NoError(t, err)
	assert.Regexp(t, `\sISSUED +10 `, out)
	assert.Contains(t, out, "Winners: 10. Stored rows: 10")
	assert.Equal(t, "backend", s.policy.Access)
	assert.True(t, s.archived)
}

func TestEachKindOfMismatchIsCaught(t *testing.T) {
	edited := func(edit func([]client.Issuance)) *shop {
		return &shop{stock: stock, list: func(rows []client.Issuance) []client.Issuance {
			edit(rows)
			return rows
		}}
	}
	for want, s := range map[string]*shop{
		"winners without a row: 1":                   {stock: stock, list: func(rows []client.Issuance) []client.Issuance { return rows[1:] }},
		"winners without a row: 4":                   {stock: stock, audit: client.Report{Pending: 4}},
		"a holder has no row":                        {stock: stock, audit: client.Report{Problems: []string{"a holder has no row"}}},
		"issuances beyond the stock: 2":              {stock: stock + 2},
		"though the coupon sold out: 3":              {stock: stock - 3},
		"rows with another serial than was shown: 1": edited(func(rows []client.Issuance) { rows[0].Serial = 99 }),
		"rows that share a serial: 1":                edited(func(rows []client.Issuance) { rows[0].Serial = 2 }),
		"second issuances to one user: 1":            edited(func(rows []client.Issuance) { rows[0].UserID = rows[1].UserID }),
		"rows of users who did not win: 1":           edited(func(rows []client.Issuance) { rows[0].UserID = "stranger" }),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := s.rehearse(t.Context(), t, "--wait=0s")
			require.ErrorIs(t, err, rehearse.ErrMismatch)
			assert.ErrorContains(t, err, want)
			assert.True(t, s.archived)
		})
	}
}

func TestAWinWhoseAnswerWasLostIsNoMismatch(t *testing.T) {
	s := &shop{stock: stock, onWin: func(serial int64) {
		if serial == 1 {
			panic(http.ErrAbortHandler)
		}
	}}
	out, err := s.rehearse(t.Context(), t, "--users=1000")
	require.NoError(t, err)
	assert.Contains(t, out, "Winners: 9. Stored rows: 10")
}

func TestAProxysAnswerIsNamedByItsStatus(t *testing.T) {
	s := &shop{intercept: func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"code":"BAD\u001b[2JGATEWAY"}`, http.StatusBadGateway)
	}}
	out, err := s.rehearse(t.Context(), t)
	require.ErrorContains(t, err, "no claim won")
	assert.Regexp(t, `\sHTTP_502 +\d+ `, out)
	assert.NotContains(t, out, "GATEWAY")
}

func TestAnInterruptedRehearsalStillArchives(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	s := &shop{stock: stock, onWin: func(int64) { interrupt() }}
	_, err := s.rehearse(ctx, t, "--duration="+time.Hour.String())
	require.ErrorIs(t, err, context.Canceled)
	assert.True(t, s.archived)
}

func TestBadOptionsCreateNothing(t *testing.T) {
	for flag, want := range map[string]string{
		"--stock=0": "--stock", "--users=0": "--users", "--rate=0": "--rate", "--duration=0s": "duration", "--connections=0": "connections",
	} {
		s := &shop{}
		_, err := s.rehearse(t.Context(), t, flag)
		assert.ErrorContains(t, err, want)
		assert.Zero(t, s.policy)
	}
}

func TestAWrongKeyIsNamedAndNotShown(t *testing.T) {
	server := httptest.NewServer(&shop{})
	defer server.Close()
	o := options(t, server.URL)
	o.AdminKey = []string{"a-secret"}
	err := (&rehearseCmd{o}).Run(&env{ctx: t.Context(), stdout: t.Output()})
	require.ErrorContains(t, err, "--admin-key")
	assert.NotContains(t, err.Error(), "a-secret")
}

func TestABadURLOrKeyIsRefusedAndNotShown(t *testing.T) {
	server := httptest.NewServer(&shop{})
	defer server.Close()
	address := server.Listener.Addr().String()
	for args, want := range map[string]string{
		address:                               "the URL must look like",
		"ftp://" + address:                    "the URL must look like",
		"http://me:secret@" + address:         "the URL must look like",
		server.URL + "?key=secret":            "the URL must look like",
		server.URL + " --admin-key=a\nsecret": "line break",
	} {
		var stderr strings.Builder
		assert.Equal(t, exitTrouble, run(t.Context(), strings.Split("rehearse "+args, " "), t.Output(), &stderr))
		assert.Contains(t, stderr.String(), want)
		assert.NotContains(t, stderr.String(), "secret")
	}
}
