package main

import (
	"cmp"
	"fmt"
	"runtime/debug"
)

// version is set by `make dist`.
var version string

type versionCmd struct{}

func (versionCmd) Run(e *env) error {
	shown, toolchain := version, ""
	if build, ok := debug.ReadBuildInfo(); ok {
		shown, toolchain = cmp.Or(version, build.Main.Version), build.GoVersion
	}
	_, err := fmt.Fprintln(e.stdout, "coupond", shown, toolchain)
	return err
}
