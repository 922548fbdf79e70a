//go:build !linux

package testbed

import "syscall"

// Only Linux has a parent-death signal: elsewhere a child outlives a parent
// that dies without closing it.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func awaitStopped(int) {}
