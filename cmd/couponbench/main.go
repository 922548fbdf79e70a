// Command couponbench measures coupond beside the usual ways to issue first-come
// coupons. It starts its own servers. docs/benchmarks.md gives the method.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/alecthomas/kong"

	"coupond/test/bench"
)

// coresPerThread keeps the generator from crowding out the servers that it measures.
const coresPerThread = 4

type commandLine struct {
	Compare  bench.Compare  `cmd:"" default:"withargs" help:"Measure coupond beside the baselines (the default)."`
	Routes   bench.Routes   `cmd:"" help:"Measure batches, export, idling, and what a large store costs each route."`
	Recovery bench.Recovery `cmd:"" help:"Measure how long claims stop when Redis restarts or is flushed."`
	Kafka    bench.Kafka    `cmd:"" help:"Measure the kafka queue, and draining its backlog."`
	Scale    bench.Scale    `cmd:"" help:"Measure memory, many connections and many holders."`
	bench.Setup
}

func main() {
	bench.ServeIfAsked()

	var flags commandLine
	command := kong.Parse(&flags,
		kong.Description("Benchmarks of coupond. Tables go to stdout and progress to stderr."),
		kong.Vars{"workloads": bench.WorkloadNames()})
	command.FatalIfErrorf(run(command, flags.Setup))
}

func run(command *kong.Context, setup bench.Setup) error {
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0)/coresPerThread, 1))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	rig, err := bench.Open(ctx, setup, os.Stdout, os.Stderr)
	if err != nil {
		return err
	}
	defer rig.Close()
	command.BindTo(ctx, (*context.Context)(nil))
	return command.Run(rig)
}
