package main

import (
	"fmt"

	"coupond/internal/recovery"
	"coupond/internal/server"
	"coupond/internal/store"
)

type adoptCmd struct {
	Restored bool                 `xor:"kind" required:"" env:"-" help:"The database is a backup that takes its original's place. It goes on hold."`
	Copy     bool                 `xor:"kind" required:"" env:"-" help:"The database is a copy, such as for staging. It becomes a deployment of its own."`
	Servers  server.ServersConfig `embed:""`
}

// Run upgrades the schema too, since a backup may be from an earlier release.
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
	if err := (recovery.Watermark{Gate: servers.Gate, Store: servers.Store}).AdoptRestored(e.ctx); err != nil {
		return err
	}
	head, err := servers.Store.Head(e.ctx)
	if err == nil {
		fmt.Fprintf(e.stdout, "the database is back in service, on hold %s; start the instances, check the coupons, and run: coupond resume\n", head.ID)
	}
	return err
}
