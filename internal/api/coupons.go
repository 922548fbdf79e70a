package api

import (
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"
	"github.com/go-json-experiment/json/jsontext"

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

func (s *server) createCoupon(c *gin.Context, _ caller) error {
	terms := issuance.Terms{Access: issuance.AccessUser}
	if err := readJSON(c, maxBodyBytes, &terms); err != nil {
		return err
	}
	if err := terms.CheckRanges(); err != nil {
		return err
	}
	if err := checkNewKey(terms.Key, ""); err != nil {
		return err
	}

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

// checkNewKey lets a coupon keep the key that it has, whatever its characters.
func checkNewKey(key, current issuance.Text) error {
	if key == "" || key == current {
		return nil
	}
	return issuance.CheckNewID("key", string(key))
}

// editRequest has every field of a [couponAnswer], so that a client can send back the
// coupon that it read.
type editRequest struct {
	issuance.Terms
	// Version acts as If-Match, or an old copy would undo the edits made since.
	Version issuance.Number `json:"version"`

	// These are passed over.
	ID         jsontext.Value `json:"id"`
	Issued     jsontext.Value `json:"issued_quantity"`
	Remaining  jsontext.Value `json:"remaining_quantity"`
	State      jsontext.Value `json:"state"`
	ServerTime jsontext.Value `json:"server_time"`
}

// readEdit returns the request, and a function that sets the terms which it names. It
// refuses a bad body at once; the rules that need the whole terms are left to [issuance.Terms.Check].
func readEdit(c *gin.Context) (editRequest, func(*issuance.Terms), error) {
	request := editRequest{Terms: issuance.Terms{Total: 1}} // in range, in case the body has no total
	body, err := readBody(c, maxBodyBytes)
	if err != nil {
		return request, nil, err
	}
	if err := decode(body, &request); err != nil {
		return request, nil, err
	}
	return request, func(terms *issuance.Terms) {
		edited := editRequest{Terms: *terms}
		_ = decode(body, &edited) // the same body has just been decoded without error
		*terms = edited.Terms
	}, request.CheckRanges()
}

func (s *server) editCoupon(c *gin.Context, who caller) error {
	request, setTerms, err := readEdit(c)
	if err != nil {
		return err
	}
	coupon, err := s.coupon(c, who)
	if err != nil {
		return err
	}
	if err := checkNewKey(request.Key, coupon.Key); err != nil {
		return err
	}
	versions, err := versionsToEdit(c.Request.Header["If-Match"], int64(request.Version))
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
	query, err := readQuery(c)
	if err != nil {
		return err
	}
	return replyPage(c, query, showCoupon, s.Coupons.Coupons)
}
