package main

import (
	"fmt"
	"net"
	"net/http"
	_ "net/http/pprof" // served only on --pprof-listen
	"time"

	"github.com/alecthomas/kong"

	"coupond/internal/server"
)

// profiling is the flag of the long-running commands that turns on Go's profiler.
type profiling struct {
	PprofListen string `placeholder:"ADDR" help:"Address for Go's profiler, which asks for no key. Keep it private."`
}

// serveDuring serves the profiler, if it was asked for, until run returns.
func (p profiling) serveDuring(e *env, run func() error) error {
	if p.PprofListen != "" {
		listener, err := new(net.ListenConfig).Listen(e.ctx, "tcp", p.PprofListen)
		if err != nil {
			return fmt.Errorf("--pprof-listen: %w", err)
		}
		profiler := &http.Server{ReadHeaderTimeout: 5 * time.Second}
		defer profiler.Close()
		go func() { _ = profiler.Serve(listener) }()
	}
	return run()
}

type serveCmd struct {
	server.ServeConfig `embed:""`
	Profiling          profiling `embed:""`
}

func (c *serveCmd) Run(e *env, command *kong.Context) error {
	c.DataNamed = wasGiven(command, "data")
	return c.Profiling.serveDuring(e, func() error { return server.Serve(e.ctx, c.ServeConfig, e.log) })
}

type writeCmd struct {
	server.WriteConfig `embed:""`
	Profiling          profiling `embed:""`
}

func (c *writeCmd) Run(e *env, command *kong.Context) error {
	c.DataNamed = wasGiven(command, "data")
	return c.Profiling.serveDuring(e, func() error { return server.Write(e.ctx, c.WriteConfig, e.log) })
}
