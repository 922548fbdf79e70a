package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	scratchPrefix = "coupond-testbed-"
	lockRetry     = 100 * time.Millisecond
)

// cacheDir makes a folder that lasts from run to run.
func cacheDir(name string) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "coupond-testbed", name)
	return dir, os.MkdirAll(dir, 0o750)
}

// cached returns the cache folder group/name, which fill creates the first
// time. One process fills it at a time, and an interrupted fill starts over.
func cached(ctx context.Context, group, name string, fill func(dir string) error) (string, error) {
	parent, err := cacheDir(group)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, name)
	marker := filepath.Join(dir, ".complete")
	return dir, withLock(ctx, dir+".lock", func() error {
		if _, err := os.Stat(marker); err == nil {
			return nil
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		if err := fill(dir); err != nil {
			return err
		}
		return os.WriteFile(marker, nil, 0o600)
	})
}

func withLock(ctx context.Context, path string, do func() error) error {
	lock := flock.New(path)
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return fmt.Errorf("lock %s: %w", path, err)
	}
	return do()
}

// scratchDir makes a temporary folder named after this process.
func scratchDir(name string) (string, error) {
	discardOrphans()
	return os.MkdirTemp("", fmt.Sprintf("%s%d-%s-", scratchPrefix, os.Getpid(), name))
}

// discardOrphans deletes the folders of runs that died without cleaning up,
// since each MySQL among them holds a few hundred megabytes.
var discardOrphans = sync.OnceFunc(func() {
	dirs, _ := filepath.Glob(filepath.Join(os.TempDir(), scratchPrefix+"*"))
	for _, dir := range dirs {
		var pid int
		_, err := fmt.Sscanf(filepath.Base(dir), scratchPrefix+"%d-", &pid)
		if err == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			discard(dir)
		}
	}
})

// discard deletes a scratch folder. What it cannot delete, a later run will.
func discard(dir string) { _ = os.RemoveAll(dir) }
