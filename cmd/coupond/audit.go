package main

import (
	"time"

	"coupond/internal/audit"
	"coupond/internal/server"
	"coupond/internal/store"
)

type auditCmd struct {
	ID          string               `arg:"" optional:"" help:"ID or key of one coupon. Without it, all are audited."`
	Wait        bool                 `help:"Let the ledger drain, and a closed gate open, first."`
	WaitTimeout time.Duration        `default:"2m" help:"How long --wait may take for one coupon."`
	Servers     server.ServersConfig `embed:""`
}

func (c *auditCmd) Run(e *env) error {
	servers, err := server.Open(e.ctx, c.Servers, store.Existing, e.log)
	if err != nil {
		return err
	}
	defer servers.Close()
	command := audit.Command{Gate: servers.Gate, Store: servers.Store, Out: e.stdout, Progress: e.stderr}
	if c.Wait {
		command.Wait = c.WaitTimeout
	}
	return command.Run(e.ctx, c.ID)
}
