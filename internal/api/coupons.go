package api

import (
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/gin-gonic/gin"

	"coupond/internal/api/auth"
	"coupond/issuance"
)

// front is the part of a coupon's answer that only an edit changes.
type front struct {
	of   *issuance.Coupon
	json []byte
	etag []string
}

const maxFronts = 1024

// frontCache has one place for each ID, modulo its size.
type frontCache [maxFronts]atomic.Pointer[front]

func (cache *frontCache) of(c *issuance.Coupon) *front {
	place := &cache[uint64(c.ID)%maxFronts]
	f := place.Load()
	if f == nil || f.of != c {
		f = &front{of: c, json: appendCouponFront(nil, c), etag: etag(c)}
		place.Store(f)
	}
	return f
}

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
	if !who.sees(view.Coupon) { // it may be newer than the one looked up
		return who.noSuchCoupon()
	}
	f, header := s.fronts.of(view.Coupon), c.Writer.Header()
	if view.Access == issuance.AccessPublic && (who.Role != auth.Operator || s.Callers.Keyless()) {
		// No ETag: the count and state change within a version, and a CDN would
		// answer a browser's If-None-Match with 304 for the whole drop.
		header["Cache-Control"] = forAnyCache
	} else {
		header["Cache-Control"], header["Etag"] = noStore, f.etag
	}
	b := newBuffer()
	b.send(c.Writer, http.StatusOK, appendCouponBack(append(b.bytes, f.json...), view))
	return nil
}

func replyCoupon(c *gin.Context, status int, view issuance.CouponView) {
	c.Writer.Header()["Etag"] = etag(view.Coupon)
	reply(c, status, view, appendCoupon)
}

func (s *server) createCoupon(c *gin.Context, _ caller) error {
	var given edit
	if err := readBody(c, maxBodyBytes, given.fields()); err != nil {
		return err
	}
	terms := issuance.Terms{Access: issuance.AccessUser}
	given.apply(&terms)

	ctx, cancel := toChange(c, editTimeout)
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
	replyCoupon(c, status, view)
	return nil
}

func (s *server) editCoupon(c *gin.Context, who caller) error {
	var given edit
	if err := readBody(c, maxBodyBytes, given.fields()); err != nil {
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
	ctx, cancel := toChange(c, editTimeout)
	defer cancel()
	// Only the store knows the version for sure, so each one listed is put to it.
	var view issuance.CouponView
	for _, version := range versions {
		view, err = s.Coupons.Edit(ctx, coupon, version, given.apply)
		if issuance.CodeOf(err) != issuance.VersionMismatch {
			break
		}
	}
	if err != nil {
		return err
	}
	replyCoupon(c, http.StatusOK, view)
	return nil
}

func (s *server) archiveCoupon(c *gin.Context, who caller) error {
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	ctx, cancel := toChange(c, editTimeout)
	defer cancel()
	view, err := s.Coupons.Archive(ctx, coupon)
	if err != nil {
		return err
	}
	replyCoupon(c, http.StatusOK, view)
	return nil
}

func (s *server) listCoupons(c *gin.Context, _ caller) error {
	return replyPage(c, appendCoupon, s.Coupons.Coupons)
}
