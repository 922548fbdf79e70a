package main

import (
	"errors"
	"fmt"

	"coupond/internal/recovery"
	"coupond/internal/server"
	"coupond/internal/store"
)

type sweepCmd struct {
	Servers server.ServersConfig `embed:""`
}

func (c *sweepCmd) Run(e *env) error {
	if c.Servers.Redis == "" {
		return errors.New("coupond sweep needs --redis and --mysql: an embedded Redis ends with its process")
	}
	servers, err := server.Open(e.ctx, c.Servers, store.Existing, e.log)
	if err != nil {
		return err
	}
	defer servers.Close()

	var added, parked int
	err = recovery.SweepRedis(e.ctx, servers.Gate, servers.Store, func(swept recovery.Swept) {
		added += swept.Added
		parked += swept.Parked
		fmt.Fprintf(e.stdout, "coupon %d: %d rows added, %d issuances parked\n", swept.CouponID, swept.Added, swept.Parked)
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(e.stdout, "swept: %d rows added, %d issuances parked\n", added, parked)
	if parked > 0 {
		fmt.Fprintln(e.stdout, "see: coupond dead-letters list")
	}
	return nil
}
