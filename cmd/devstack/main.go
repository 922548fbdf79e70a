// Command devstack runs coupond on throwaway servers from the testbed. It is what
// `make run-stack` and `make burst` call, from the root of the repository.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"coupond/test/testbed"
)

// queue is the value of coupond's --queue.
type queue string

type commandLine struct {
	Queue queue `enum:"channel,pool,kafka" default:"channel" help:"Queue backend: ${enum}."`

	Install installCommand `cmd:"" help:"Install the servers that the tests need."`
	Run     runCommand     `cmd:"" help:"Serve until interrupted."`
	Burst   burstCommand   `cmd:"" help:"Run a k6 scenario and check the rows."`
}

func main() {
	var line commandLine
	parsed := kong.Parse(&line)
	parsed.FatalIfErrorf(run(parsed, line.Queue))
}

func run(parsed *kong.Context, backend queue) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer testbed.CloseShared()
	parsed.BindTo(ctx, (*context.Context)(nil))
	return parsed.Run(backend)
}

type installCommand struct{}

func (installCommand) Run(ctx context.Context) error { return testbed.Install(ctx) }

type runCommand struct {
	Listen string   `default:"127.0.0.1:8080" env:"LISTEN" help:"Address to serve on."`
	Flags  []string `arg:"" optional:"" help:"More flags for coupond serve, after --."`
}

func (c runCommand) Run(ctx context.Context, backend queue) error {
	var s stack
	defer s.close()
	if err := s.start(ctx, backend, testbed.CoupondOptions{Listen: c.Listen, Args: c.Flags, Echo: os.Stderr}); err != nil {
		return err
	}
	s.describe()
	select {
	case <-ctx.Done():
		return s.coupond.Stop()
	case <-s.coupond.Exited():
		return errors.Join(errors.New("coupond exited"), s.coupond.Stop())
	}
}
