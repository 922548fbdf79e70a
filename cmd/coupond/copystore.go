package main

import (
	"fmt"

	"coupond/internal/server"
)

type copyStoreCmd struct {
	Servers server.ServersConfig `embed:""`
}

func (*copyStoreCmd) Help() string {
	return `Stop the embedded instance first. The database of --mysql must exist and have no tables; --redis is not used.

Every table is copied, read back and compared. Until that has ended, coupond refuses the database; if the copy is interrupted, run it again. Afterwards coupond refuses the folder, so that its stock is not sold twice. Its data is left as it was.

Then run coupond serve with --redis and --mysql, and without --data.`
}

func (c *copyStoreCmd) Run(e *env) error {
	err := server.CopyStore(e.ctx, c.Servers, func(table string, rows int64) {
		fmt.Fprintf(e.stdout, "%s: %d rows copied and verified\n", table, rows)
	})
	if err == nil {
		fmt.Fprintln(e.stdout, "the store has moved to MySQL; serve it with --redis and --mysql")
	}
	return err
}
