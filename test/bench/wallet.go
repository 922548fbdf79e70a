package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"golang.org/x/sync/errgroup"

	"coupond/test/load"
)

const (
	// walletRows is enough that a timed part seldom reads a holder twice.
	walletRows = 100_000
	// pendingWins is the backlog, spread over manyCouponsCount coupons.
	pendingWins = 10_000
	// These read wallets beside the claims of claimsBesideReaders.
	readers, readersHolders = 64, 10_000
)

// eachShows checks that every wallet shows that many of its user's issuances.
func eachShows(h holdings, count int) *answerCheck {
	return &answerCheck{isTrue: func(reply load.Reply) bool {
		return issuancesShown(reply, h.scattered(reply.Request).user) == count
	}}
}

// wallets times GET /wallet by users who hold that many coupons each.
func wallets(each int) runner {
	return func(s *session, ctx context.Context) (figures, error) {
		ids, err := s.create(ctx, each, endlessStock)
		if err != nil {
			return nil, err
		}
		h := holdings{users: s.rig.crowd(), holders: walletRows / int64(each)}
		for _, id := range ids {
			h.coupons = []int64{id}
			if err := s.store(ctx, h); err != nil {
				return nil, err
			}
		}
		return s.timeChecked(ctx, s.loop(s.reads("/wallet", h.scattered)), eachShows(h, each))
	}
}

// walletItems times GET /wallet/{id}.
func (s *session) walletItems(ctx context.Context) (figures, error) {
	h, err := s.newHoldings(ctx, 1, walletRows)
	if err != nil {
		return nil, err
	}
	path := "/wallet/" + strconv.FormatInt(h.coupons[0], 10)
	return s.timeChecked(ctx, s.loop(s.reads(path, h.scattered)), eachShows(h, 1))
}

// walletsByToken times GET /wallet by users with tokens. They are more than the instance
// remembers, so it verifies every one.
func (s *session) walletsByToken(ctx context.Context) (figures, error) {
	if err := s.issuer.sign(ctx, walletRows); err != nil {
		return nil, err
	}
	coupon, err := s.createOne(ctx, endlessStock)
	if err != nil {
		return nil, err
	}
	h := holdings{users: s.issuer.users, coupons: []int64{coupon}, holders: walletRows}
	if err := s.store(ctx, h); err != nil {
		return nil, err
	}
	shape := func(dst []byte, n int64) []byte {
		return s.target.Append(dst, load.Request{Method: http.MethodGet, Path: "/wallet", Credential: s.issuer.tokens[h.holderAt(n)]})
	}
	return s.timeChecked(ctx, s.loop(shape), eachShows(h, 1))
}

// backloggedWallets times GET /wallet while many coupons have wins that cannot be
// written. The wins belong to some of the readers, whose wallets must show them.
func (s *session) backloggedWallets(ctx context.Context) (f figures, _ error) {
	h, err := s.newHoldings(ctx, 1, walletRows)
	if err != nil {
		return nil, err
	}
	backlogged, err := s.create(ctx, manyCouponsCount, endlessStock)
	if err != nil {
		return nil, err
	}
	check := &answerCheck{isTrue: func(reply load.Reply) bool {
		holder, held := h.holderAt(reply.Request), 1
		if holder < pendingWins {
			held++
		}
		return issuancesShown(reply, h.users.ID(holder)) == held
	}}
	err = s.withWritersBlocked(ctx, func() (err error) {
		wins := s.plan(s.target.Claims(h.users, backlogged...), s.trial.connections, drainPatience)
		wins.Requests = pendingWins
		if _, err := rateOf(ctx, wins, load.OK); err != nil {
			return fmt.Errorf("build the backlog: %w", err)
		}
		f, err = s.timeChecked(ctx, s.loop(s.reads("/wallet", h.scattered)), check)
		return err
	})
	return f, err
}

// claimsBesideReaders times claims over many coupons while other users read their wallets.
func (s *session) claimsBesideReaders(ctx context.Context) (figures, error) {
	h, err := s.newHoldings(ctx, 1, readersHolders)
	if err != nil {
		return nil, err
	}
	ids, err := s.prepare(ctx, manyCouponsCount, endlessStock)
	if err != nil {
		return nil, err
	}
	var (
		reading errgroup.Group
		read    load.Result
		check   = eachShows(h, 1)
	)
	reads := s.plan(s.reads("/wallet", h.scattered), readers, s.trial.duration)
	reads.Observe = check.observe
	claims := s.claims(s.rig.crowd(), s.trial.duration, ids...)
	claims.Started = func() {
		reading.Go(func() (err error) {
			read, err = load.Run(ctx, reads)
			return err
		})
	}
	f, err := s.timeClaims(ctx, claims)
	readErr := reading.Wait()
	if err := errors.Join(err, readErr, check.err()); err != nil {
		return nil, err
	}
	f[colReads] = read.Outcomes[load.OK].PerSecond
	f[colErrors] += otherThan(load.OK, read.Outcomes)
	s.logErrors(f, read)
	return f, nil
}
