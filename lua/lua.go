// Package lua holds the gate's Redis scripts. Package gate runs them.
package lua

import "embed"

// Scripts has one file for each script, and prelude.lua, which goes before each.
//
//go:embed *.lua
var Scripts embed.FS
