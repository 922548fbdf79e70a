package chaos

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"coupond/internal/client"
)

const (
	// hangUpAfter outlasts a freeze and an edit together, so that every answer is heard.
	hangUpAfter = 20 * time.Second
	tokenSecret = "a-secret-for-the-tokens-of-chaos-tests"
)

var takingTokens = []string{"--jwt-secret", tokenSecret, "--jwt-issuer", "login", "--jwt-audience", "coupons"}

func tokenOf(user string) (string, error) {
	claims := jwt.RegisteredClaims{
		Subject: user, Issuer: "login", Audience: jwt.ClaimStrings{"coupons"}, ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour)),
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(tokenSecret))
}

// ask makes one request.
func (in *instance) ask(r Request) Answer {
	return in.timed(r, func(ctx context.Context, api *client.Client, a *Answer) (err error) {
		var held client.Issuance
		switch r.Op {
		case Claim:
			answer, err := api.Claim(ctx, r.Coupon, r.User)
			a.Code, a.Shown = answer.Code, holdingOf(answer.Issuance)
			return err
		case Wallet:
			page, err := api.Wallet(ctx, r.User, client.Cursor{})
			a.Items = holdingsOf(page.Items)
			return err
		case List:
			items, err := api.AllIssuances(ctx, r.Coupon)
			a.Items = holdingsOf(items)
			return err
		case Read:
			c, err := api.Get(ctx, r.Coupon)
			a.Terms = &Terms{c.ID, c.TotalQuantity, c.Key, c.Paused, c.Access == "backend", c.State == "archived"}
			return err
		case Audit:
			report, err := api.Audit(ctx, r.Coupon)
			switch {
			case report.OK:
			case report.Gate == "recovering":
				a.Code = recovering
			case len(report.Problems) == 1 && strings.Contains(report.Problems[0], "parked issuances"):
				a.Code = onlyParked
			default:
				a.Code, a.Cause = problemsFound, errors.New(strings.Join(report.Problems, "; "))
			}
			return err
		case LookUp:
			held, err = api.Holding(ctx, r.Coupon, r.User)
		case Redeem:
			held, err = api.Redeem(ctx, r.Coupon, r.User, r.Order)
		case Release:
			held, err = api.Release(ctx, r.Coupon, r.User, r.Order)
		case Revoke:
			held, err = api.Revoke(ctx, r.Coupon, r.User, "chaos")
		}
		a.Shown = holdingOf(&held)
		return err
	})
}

// askBatch makes a claim for each of the users, in one request.
func (in *instance) askBatch(r Request, users []string) []Answer {
	var results []client.Answer
	whole := in.timed(r, func(ctx context.Context, api *client.Client, _ *Answer) (err error) {
		results, err = api.IssueBatch(ctx, r.Coupon, users)
		return err
	})
	answers := make([]Answer, len(users))
	for i, user := range users {
		answers[i] = whole
		answers[i].User = user
		if i < len(results) {
			answers[i].Code, answers[i].Shown = results[i].Code, holdingOf(results[i].Issuance)
		}
	}
	return answers
}

// timed has send make a request and fill in the answer, and adds when and how it ended.
func (in *instance) timed(r Request, send func(context.Context, *client.Client, *Answer) error) Answer {
	ctx, cancel := context.WithTimeout(context.Background(), hangUpAfter)
	defer cancel()
	upsets, began := in.upsets.Load(), time.Now()

	a := Answer{Code: done}
	api, err := in.clientFor(r)
	if err == nil {
		err = send(ctx, api, &a)
	}
	if err != nil {
		a = Answer{Code: codeOf(err)}
	}
	if a.Code == noAnswer {
		a.Cause = err
	}
	a.Request, a.Span = r, Span{began, time.Now()}
	a.Instance, a.Running = in.index, upsets%2 == 0 && in.upsets.Load() == upsets
	return a
}

func (in *instance) clientFor(r Request) (*client.Client, error) {
	api := in.api
	if r.Key != "" {
		api = api.Through(func(next http.RoundTripper) http.RoundTripper { return byKey{next, r.Key} })
	}
	if !r.InPerson {
		return api, nil
	}
	token, err := tokenOf(r.User)
	return api.As(token), err
}

// byKey names the coupon by a key, where the client has put the ID 0.
type byKey struct {
	next http.RoundTripper
	key  string
}

func (k byKey) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Path = strings.Replace(r.URL.Path, "/0", "/"+k.key, 1)
	return k.next.RoundTrip(r)
}

// edit makes one try at an edit. It sets one term, or archives.
func (in *instance) edit(coupon int64, change Change) Edit {
	ctx, cancel := context.WithTimeout(context.Background(), hangUpAfter)
	defer cancel()
	patch := client.Edit{TotalQuantity: change.Total, Paused: change.Paused}
	if change.Key != nil {
		patch.Key = *change.Key
	}
	if change.Hidden != nil {
		patch.Access = map[bool]string{true: "backend", false: "user"}[*change.Hidden]
	}

	began := time.Now()
	var err error
	if change.Archived != nil {
		_, err = in.api.Archive(ctx, coupon)
	} else {
		_, err = in.api.Patch(ctx, coupon, patch)
	}
	return Edit{coupon, change, Span{began, time.Now()}, codeOf(err)}
}

func codeOf(err error) string {
	switch code := client.Code(err); {
	case err == nil:
		return done
	case code == "":
		return noAnswer
	default:
		return code
	}
}

func holdingOf(i *client.Issuance) *Holding {
	if i == nil {
		return nil
	}
	return &Holding{Issuance{i.CouponID, i.UserID, i.Serial, i.IssuedAt.UnixMilli()}, i.Status, i.OrderID}
}

func holdingsOf(items []client.Issuance) (holdings []Holding) {
	for _, item := range items {
		holdings = append(holdings, *holdingOf(&item))
	}
	return holdings
}
