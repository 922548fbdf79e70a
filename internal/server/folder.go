package server

import (
	"fmt"
	"log/slog"

	"coupond/internal/store"
)

// storeMode notices an embedded store beside --mysql, which does not read it. If the
// folder was named, no new deployment is made: that would look as if the coupons were
// lost, and copy-store needs an empty database. The default folder is often just left
// from a first try.
func (c WriterConfig) storeMode(log *slog.Logger) store.Mode {
	switch {
	case c.Servers.embedded() || !store.InFolder(c.Servers.Data):
		return store.Migrate
	case c.DataNamed:
		return store.Upgrade
	}
	log.Warn("an embedded store is not read beside --mysql; coupond copy-store moves one to an empty database", "folder", c.Servers.Data)
	return store.Migrate
}

// explainOpen names the cause of a start that storeMode has stopped.
func (c WriterConfig) explainOpen(err error) error {
	if !store.IsAbsent(err) {
		return err
	}
	return fmt.Errorf("--data %s holds an embedded store, which is not read beside --mysql, and that database is empty; "+
		"move the store with coupond copy-store, or pass --data= to start without it", c.Servers.Data)
}
