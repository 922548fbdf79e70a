//go:build unix

package conns

import (
	"math"
	"syscall"
)

// descriptorLimit is how many files the process may open. Go has raised it as far as it may.
func descriptorLimit() (int, error) {
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, math.MaxInt32)), err
}
