package api

import (
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"coupond/internal/api/auth"
	"coupond/issuance"
)

// getCoupon is what every waiting user polls before a drop.
func (s *server) getCoupon(c *gin.Context, who caller) error {
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	view, err := s.Coupons.View(c.Request.Context(), coupon)
	if err != nil {
		return err
	}
	if !who.sees(view.Coupon) { // the view may be of a newer version than the look-up
		return who.noSuchCoupon()
	}
	answer, err := s.answers.encode(view)
	if err != nil {
		return err
	}
	header := c.Writer.Header()
	if view.Access == issuance.AccessPublic && (who.Role != auth.Operator || s.Callers.Keyless()) {
		// No ETag: the count and state change within a version, and a CDN would
		// answer a browser's If-None-Match with 304 for the whole drop.
		header["Cache-Control"] = forAnyCache
	} else {
		header["Cache-Control"], header["Etag"] = noStore, answer.etag
	}
	send(c.Writer, http.StatusOK, jsonType, answer.body)
	return nil
}

func replyCoupon(c *gin.Context, status int, view issuance.CouponView) error {
	c.Writer.Header()["Etag"] = etag(view.Coupon)
	return reply(c, status, showCoupon(view))
}

// readTerms returns a function that sets the terms which the body names. It refuses
// a bad body at once; the rules that need the whole terms are left to [issuance.Terms.Check].
func readTerms(c *gin.Context) (func(*issuance.Terms), error) {
	body, err := readBody(c, maxBodyBytes)
	if err != nil {
		return nil, err
	}
	trial := issuance.Terms{Total: 1} // in range, in case the body has no total
	if err := decode(body, &trial); err != nil {
		return nil, err
	}
	if err := trial.CheckRanges(); err != nil {
		return nil, err
	}
	return func(terms *issuance.Terms) {
		_ = decode(body, terms) // the same body has just been decoded without error
	}, nil
}

func (s *server) createCoupon(c *gin.Context, _ caller) error {
	setTerms, err := readTerms(c)
	if err != nil {
		return err
	}
	terms := issuance.Terms{Access: issuance.AccessUser}
	setTerms(&terms)

	ctx, cancel := changeContext(c, editTimeout)
	defer cancel()
	view, created, err := s.Coupons.Create(ctx, terms)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if created {
		status = http.StatusCreated
		c.Header("Location", "/coupons/"+strconv.FormatInt(view.ID, 10))
	}
	return replyCoupon(c, status, view)
}

func (s *server) editCoupon(c *gin.Context, who caller) error {
	setTerms, err := readTerms(c)
	if err != nil {
		return err
	}
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	versions, err := parseIfMatch(c.Request.Header["If-Match"])
	if err != nil {
		return err
	}
	ctx, cancel := changeContext(c, editTimeout)
	defer cancel()
	// The cached coupon's version may be stale, so each listed version is tried on the store.
	var view issuance.CouponView
	for _, version := range versions {
		view, err = s.Coupons.Edit(ctx, coupon, version, setTerms)
		if issuance.CodeOf(err) != issuance.VersionMismatch {
			break
		}
	}
	if err != nil {
		return err
	}
	return replyCoupon(c, http.StatusOK, view)
}

func (s *server) archiveCoupon(c *gin.Context, who caller) error {
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	ctx, cancel := changeContext(c, editTimeout)
	defer cancel()
	view, err := s.Coupons.Archive(ctx, coupon)
	if err != nil {
		return err
	}
	return replyCoupon(c, http.StatusOK, view)
}

func (s *server) listCoupons(c *gin.Context, _ caller) error {
	return replyPage(c, showCoupon, s.Coupons.Coupons)
}
