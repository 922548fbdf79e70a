package coupons

import (
	"context"

	"coupond/internal/store"
	"coupond/issuance"
)

// editArchived changes how an archived coupon is named and shown. Its stock and its
// times are final.
func (s *Service) editArchived(ctx context.Context, from store.Coupon, terms issuance.Terms) (store.Coupon, error) {
	allowed := from.Terms
	allowed.Name, allowed.Metadata, allowed.Access, allowed.Key = terms.Name, terms.Metadata, terms.Access, terms.Key
	switch {
	case !terms.Same(allowed):
		return from, issuance.Refuse(issuance.Ended, "only name, metadata, access and key of an archived coupon can be edited")
	case !from.Freed:
		return s.plainEdit(ctx, from, terms, false)
	}
	// A freed coupon has no gate to tell. A repeat announces it again, since the first
	// request may have ended before it could.
	edited := from
	if !terms.Same(from.Terms) {
		var err error
		if edited, err = s.Store.Edit(ctx, from.Coupon, terms, false); err != nil {
			return from, err
		}
	}
	if err := s.Member.Announce(ctx, edited.Revision); err != nil {
		return from, issuance.Unknown(err)
	}
	return edited, nil
}
