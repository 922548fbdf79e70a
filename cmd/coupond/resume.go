package main

import (
	"cmp"
	"fmt"

	"coupond/internal/pace"
	"coupond/internal/server"
	"coupond/internal/store"
	"coupond/issuance"
)

type resumeCmd struct {
	Hold    string               `arg:"" optional:"" help:"ID of the hold, as /readyz shows it. Without it, the one that stands now."`
	Servers server.ServersConfig `embed:""`
}

func (c *resumeCmd) Run(e *env) error {
	return withStore(e, c.Servers, func(s *store.Store) error {
		head, err := s.Head(e.ctx)
		if err != nil {
			return err
		}
		if !head.Stands() {
			fmt.Fprintln(e.stdout, "there is no hold")
			return nil
		}
		if _, err := s.LiftHold(e.ctx, cmp.Or(c.Hold, string(head.ID))); err != nil {
			return err
		}
		// By then each instance has heard of it, or knows that its cache is stale.
		if err := pace.Sleep(e.ctx, issuance.FreshFor); err != nil {
			return err
		}
		fmt.Fprintf(e.stdout, "lifted hold %s, placed at %s: %s\n", head.ID, head.Since, head.Reason)
		return nil
	})
}
