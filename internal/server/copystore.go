package server

import (
	"context"
	"errors"

	"coupond/internal/store"
)

// CopyStore moves the store in cfg's data folder to its MySQL. It tells copied of each table.
func CopyStore(ctx context.Context, cfg ServersConfig, copied func(table string, rows int64)) error {
	if cfg.MySQL == "" {
		return errors.New("give --mysql, the empty database to copy --data to")
	}
	roots, err := readRoots("--mysql-ca", cfg.MySQLCA)
	if err != nil {
		return err
	}
	return store.Move{Folder: cfg.Data, DSN: cfg.MySQL, Roots: roots, Copied: copied}.Run(ctx)
}
