package main

import (
	"fmt"

	"coupond/internal/server"
	"coupond/internal/store"
)

type adoptCmd struct {
	Restored bool                 `xor:"kind" required:"" env:"-" help:"The database is a backup that takes its original's place. It goes on hold."`
	Copy     bool                 `xor:"kind" required:"" env:"-" help:"The database is a copy, such as for staging. It becomes a deployment of its own."`
	Servers  server.ServersConfig `embed:""`
}

// Run migrates, since a backup may be from before an upgrade.
func (c *adoptCmd) Run(e *env) error {
	if c.Copy {
		return c.adoptCopy(e)
	}
	return c.adoptRestored(e)
}

func (c *adoptCmd) adoptCopy(e *env) error {
	s, err := server.OpenStore(e.ctx, c.Servers, store.Upgrade)
	if err != nil {
		return err
	}
	defer s.Close()
	deployment, err := s.AdoptCopy(e.ctx)
	if err == nil {
		fmt.Fprintf(e.stdout, "the copy is now deployment %s\n", deployment)
	}
	return err
}

func (c *adoptCmd) adoptRestored(e *env) error {
	servers, err := server.OpenUnchecked(e.ctx, c.Servers, store.Upgrade, e.log)
	if err != nil {
		return err
	}
	defer servers.Close()
	mark, err := servers.Gate.Watermark(e.ctx)
	if err != nil {
		return err
	}
	if err := servers.Store.AdoptRestored(e.ctx, store.Ticks{Count: mark.Ticks, Restores: mark.Restores}); err != nil {
		return err
	}
	head, err := servers.Store.Head(e.ctx)
	if err == nil {
		fmt.Fprintf(e.stdout, "the database is back in service, on hold %s; start the instances, check the coupons, and run: coupond resume\n", head.Hold.ID)
	}
	return err
}
