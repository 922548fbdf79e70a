package server

import (
	"context"
	"fmt"
	"log/slog"

	"coupond/internal/store"
	"coupond/issuance"
)

// checkUnusedFolder notices an embedded store beside --mysql, which does not read it.
// Only a folder that was named stops the start: the default one is often left from a
// first try. Once MySQL has coupons, the folder has been moved or abandoned.
func (c WriterConfig) checkUnusedFolder(ctx context.Context, mysql *store.Store, log *slog.Logger) error {
	if c.Servers.embedded() || !store.InFolder(c.Servers.Data) {
		return nil
	}
	coupons, err := mysql.Coupons(ctx, issuance.Cursor{Limit: 1})
	switch {
	case err != nil || len(coupons.Items) > 0:
		return err
	case c.DataNamed:
		return fmt.Errorf("--data %s holds an embedded store, which is not read beside --mysql, and MySQL has no coupons; "+
			"move them with coupond copy-store, or pass --data= to start empty", c.Servers.Data)
	}
	log.Warn("MySQL has no coupons, and an embedded store is not read beside --mysql; coupond copy-store moves one", "folder", c.Servers.Data)
	return nil
}
