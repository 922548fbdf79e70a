// Package bench measures coupond beside the usual ways to do its job, and against
// its own speed targets. It starts every server that it needs, and knows coupond
// only as a binary with an HTTP API and two tables. docs/benchmarks.md gives the method.
package bench

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/errgroup"

	"coupond/internal/pace"
	"coupond/test/load"
	"coupond/test/testbed"
)

// Setup is what every benchmark can be told about its servers.
type Setup struct {
	Coupond      string   `help:"Binary to measure; built from this module if not given." type:"existingfile"`
	CoupondArg   []string `help:"Extra argument for coupond serve, as --coupond-arg=--writers=8." sep:"none"`
	BufferPoolMB int      `help:"MySQL's buffer pool." default:"2048"`
	RedoLogMB    int      `help:"MySQL's redo log." default:"512"`
	UUID         bool     `help:"Use 36-byte user IDs, not 15-byte ones."`
}

// Rig holds the servers that outlast a trial, and where to print.
type Rig struct {
	setup       Setup
	out, log    io.Writer
	mysql       *testbed.MySQL
	kafka       *testbed.Kafka // nil until startKafka
	issuers     map[jwt.SigningMethod]*issuer
	crowds      atomic.Int64
	started     time.Time
	throttledAt throttling
}

// Open starts MySQL with its maker's durability. Tables go to out, progress to log.
func Open(ctx context.Context, setup Setup, out, log io.Writer) (*Rig, error) {
	r := &Rig{setup: setup, out: out, log: log, started: time.Now()}
	r.logf("starting MySQL")
	var err error
	r.mysql, err = testbed.StartMySQL(ctx, testbed.MySQLOptions{BufferPoolMB: setup.BufferPoolMB, RedoLogMB: setup.RedoLogMB})
	if err != nil {
		return nil, err
	}
	r.throttledAt = readThrottling(os.DirFS("/"))
	fmt.Fprintf(out, "%d cores, %s/%s, %s, MySQL %s\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), r.mysql.Version)
	return r, nil
}

// Close reports any throttling, and stops the servers.
func (r *Rig) Close() {
	fmt.Fprintf(r.out, "\n%s\n", readThrottling(os.DirFS("/")).since(r.throttledAt))
	if r.kafka != nil {
		r.kafka.Close()
	}
	r.closeIssuers()
	r.mysql.Close()
	testbed.CloseShared()
}

func (r *Rig) startKafka(ctx context.Context) (err error) {
	if r.kafka == nil {
		r.logf("starting Kafka")
		r.kafka, err = testbed.StartKafka(ctx, testbed.KafkaOptions{FullSpeed: true})
	}
	return err
}

func (r *Rig) binary(ctx context.Context) (string, error) {
	if r.setup.Coupond != "" {
		return r.setup.Coupond, nil
	}
	return testbed.BuildCoupond(ctx)
}

// crowd returns users whom no coupon has seen.
func (r *Rig) crowd() load.Users {
	return load.Users{First: r.crowds.Add(1) << 40, UUID: r.setup.UUID}
}

func (r *Rig) logf(format string, args ...any) {
	fmt.Fprintf(r.log, "[%4.0fs] %s\n", time.Since(r.started).Seconds(), fmt.Sprintf(format, args...))
}

// pollInterval is the resolution of every time that is found by asking again.
const pollInterval = 25 * time.Millisecond

// poll asks until done says yes or patience runs out, and reports which it was.
func poll(ctx context.Context, patience time.Duration, done func() (bool, error)) (bool, error) {
	for deadline := time.Now().Add(patience); ; {
		if ok, err := done(); ok || err != nil || time.Now().After(deadline) {
			return ok, err
		}
		if err := pace.Sleep(ctx, pollInterval); err != nil {
			return false, err
		}
	}
}

// await is poll for what has to happen.
func await(ctx context.Context, what string, patience time.Duration, done func() (bool, error)) error {
	ok, err := poll(ctx, patience, done)
	if err == nil && !ok {
		err = fmt.Errorf("waited %s in vain for %s", patience, what)
	}
	return err
}

// inParallel runs jobs 0 to count-1 on a few workers, and stops at the first error.
func inParallel(ctx context.Context, workers, count int, job func(context.Context, int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i := 0; i < count && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return job(groupCtx, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
