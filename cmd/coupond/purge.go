package main

import (
	"errors"
	"fmt"

	"coupond/internal/server"
	"coupond/internal/store"
)

type purgeCmd struct {
	Servers server.ServersConfig `embed:""`
	Coupons []string             `arg:"" optional:"" name:"coupon" help:"IDs or keys of the coupons to purge. If one is not finished, nothing is deleted."`
	All     bool                 `env:"-" help:"Purge every finished coupon."`
}

func (*purgeCmd) Help() string {
	return `With no coupon and no --all, it lists the archived coupons that have rows, says which are finished, and deletes nothing.

A coupon is finished once it is archived and freed, has no dead letters, and each of its issuances is past its expiry or revoked. A redeemed issuance counts until it expires, since a release would give it back.

Its issuances, releases and history are deleted for good. The coupon itself stays, with its issued_quantity. Instances may go on serving meanwhile; an embedded one has to be stopped first. If a purge is interrupted, run it again.`
}

func (c *purgeCmd) Run(e *env) error {
	if c.All && len(c.Coupons) > 0 {
		return errors.New("name the coupons or give --all, not both")
	}
	return withStore(e, c.Servers, func(s *store.Store) error {
		if len(c.Coupons) > 0 {
			return purgeNamed(e, s, c.Coupons)
		}
		if err := c.visitArchived(e, s); err != nil {
			return err
		}
		if !c.All {
			fmt.Fprintln(e.stdout, "nothing was deleted; name the coupons to purge, or give --all")
		}
		return nil
	})
}

// purgeNamed checks every coupon before it purges the first.
func purgeNamed(e *env, s *store.Store, refs []string) error {
	var coupons []store.Coupon
	for _, ref := range refs {
		coupon, err := s.Find(e.ctx, ref)
		if err == nil {
			err = s.CheckFinished(e.ctx, coupon)
		}
		if err != nil {
			return fmt.Errorf("nothing was deleted: coupon %q: %w", ref, err)
		}
		coupons = append(coupons, coupon)
	}
	for _, coupon := range coupons {
		if err := purge(e, s, coupon); err != nil {
			return err
		}
	}
	return nil
}

func (c *purgeCmd) visitArchived(e *env, s *store.Store) error {
	for coupons, err := range s.AllCoupons(e.ctx) {
		if err != nil {
			return err
		}
		for _, coupon := range coupons {
			if err := c.visit(e, s, coupon); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *purgeCmd) visit(e *env, s *store.Store, coupon store.Coupon) error {
	if !coupon.Archived {
		return nil
	}
	if has, err := s.HasRows(e.ctx, coupon.ID); err != nil || !has {
		return err
	}
	err := s.CheckFinished(e.ctx, coupon)
	switch {
	case errors.As(err, new(store.Unfinished)):
		fmt.Fprintf(e.stdout, "coupon %d %q is kept: %v\n", coupon.ID, coupon.Name, err)
	case err != nil:
		return err
	case c.All:
		return purge(e, s, coupon)
	default:
		fmt.Fprintf(e.stdout, "coupon %d %q is finished: %d issued\n", coupon.ID, coupon.Name, coupon.Issued)
	}
	return nil
}

func purge(e *env, s *store.Store, coupon store.Coupon) error {
	deleted, err := s.Purge(e.ctx, coupon.ID)
	if err != nil {
		return fmt.Errorf("the purge of coupon %d stopped after %d rows, and can be run again: %w", coupon.ID, deleted, err)
	}
	fmt.Fprintf(e.stdout, "coupon %d %q is purged: %d rows deleted\n", coupon.ID, coupon.Name, deleted)
	return nil
}
