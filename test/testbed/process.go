package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const stopTimeout = 2 * time.Minute

// Command describes a long-lived program for [StartProcess].
type Command struct {
	Path string
	Args []string
	// Env is added to the caller's environment, less its COUPOND_ variables.
	Env []string
	// Echo, unless nil, gets a copy of the output.
	Echo io.Writer
	// Ready is polled after each start until it returns nil. It may be nil.
	Ready func(context.Context) error
}

// Process is a child program that can be killed, paused and started again.
// Its methods may be called from several goroutines.
type Process struct {
	name    string
	dir     string
	command Command
	ports   []*Port

	mu     sync.Mutex
	run    *run
	closed bool
}

// run is one life of a Process, from a start to the exit that follows.
type run struct {
	child    *os.Process
	logStart int // where its output begins in the log
	exited   chan struct{}
	paused   atomic.Bool
	err      error // set before exited is closed
}

// StartProcess runs a command in a private folder and waits until it is ready.
func StartProcess(ctx context.Context, command Command) (*Process, error) {
	return launch(ctx, filepath.Base(command.Path), func(*Process) (Command, error) { return command, nil })
}

// launch gives prepare a folder to fill and ports to reserve, then starts the
// command that it returns. On failure nothing is left behind.
func launch(ctx context.Context, name string, prepare func(*Process) (Command, error)) (*Process, error) {
	dir, err := scratchDir(name)
	if err != nil {
		return nil, err
	}
	p := &Process{name: name, dir: dir}
	if p.command, err = prepare(p); err == nil {
		err = p.start(ctx)
	}
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	return p, nil
}

// reservePort returns a port that stays this process's until Close.
func (p *Process) reservePort() (*Port, error) {
	port, err := ReservePort()
	if err == nil {
		p.ports = append(p.ports, port)
	}
	return port, err
}

func (p *Process) start(ctx context.Context) error {
	r, err := p.spawn()
	if err != nil || p.command.Ready == nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-r.exited:
			cancel(errors.Join(errors.New("it exited before it was ready"), r.err))
		case <-ctx.Done():
		}
	}()
	if err := Await(ctx, p.command.Ready); err != nil {
		return fmt.Errorf("%w\n%s", err, p.LogTail())
	}
	return nil
}

func (p *Process) spawn() (*run, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errors.New("it is closed")
	}
	log, err := os.OpenFile(p.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	var output io.Writer = log
	if p.command.Echo != nil {
		output = io.MultiWriter(log, p.command.Echo)
	}

	cmd := exec.Command(p.command.Path, p.command.Args...) //nolint:noctx // It outlives the context of its start.
	cmd.Dir = p.dir
	cmd.Env = append(inheritedEnv(), p.command.Env...)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.SysProcAttr = childAttributes()

	r := &run{logStart: len(p.Log()), exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the forking thread ends, so
		// that thread is kept for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer log.Close()
		err := cmd.Start()
		started <- err
		if err == nil {
			r.err = cmd.Wait()
			close(r.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	r.child = cmd.Process
	p.run = r
	return r, nil
}

// inheritedEnv keeps a developer's own coupond settings, which may name real
// servers, away from the instances under test.
func inheritedEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "COUPOND_") })
}

func (p *Process) current() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.run
}

// signal reaches the child and whatever it forked, such as a Redis snapshot.
func (r *run) signal(sig syscall.Signal) {
	select {
	case <-r.exited:
	default:
		// The only possible failure is that the child has just exited.
		_ = syscall.Kill(-r.child.Pid, sig)
	}
}

// Kill sends SIGKILL and waits for the exit. Data and ports are kept.
func (p *Process) Kill() {
	if r := p.current(); r != nil {
		r.signal(syscall.SIGKILL)
		<-r.exited
	}
}

// Stop sends SIGTERM, waits, and returns the exit error. Data and ports are kept.
func (p *Process) Stop() error {
	r := p.current()
	r.signal(syscall.SIGTERM)
	r.signal(syscall.SIGCONT)
	select {
	case <-r.exited:
		return r.err
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("%s was still running %s after SIGTERM", p.name, stopTimeout)
	}
}

// Pause freezes the process. Its connections stay open and go unanswered.
func (p *Process) Pause() {
	if r := p.current(); p.Running() {
		r.paused.Store(true)
		r.signal(syscall.SIGSTOP)
		awaitStopped(r.child.Pid)
	}
}

// Resume undoes Pause.
func (p *Process) Resume() {
	r := p.current()
	r.signal(syscall.SIGCONT)
	r.paused.Store(false)
}

// Restart kills the process if it is running, starts it again on the same
// ports and data, and waits until it is ready.
func (p *Process) Restart() error {
	p.Kill()
	if err := p.start(context.Background()); err != nil {
		return fmt.Errorf("restart %s: %w", p.name, err)
	}
	return nil
}

// Close kills the process, deletes its folder and frees its ports.
func (p *Process) Close() {
	p.mu.Lock()
	wasClosed := p.closed
	p.closed = true
	p.mu.Unlock()
	if wasClosed {
		return
	}
	p.Kill()
	for _, port := range p.ports {
		port.Release()
	}
	discard(p.dir)
}

// Exited is closed when the latest start of the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.current().exited }

// Running reports whether the process is alive, paused or not.
func (p *Process) Running() bool {
	select {
	case <-p.Exited():
		return false
	default:
		return true
	}
}

func (p *Process) responsive() bool { return p.Running() && !p.current().paused.Load() }

// PID is the process ID of the latest start.
func (p *Process) PID() int { return p.current().child.Pid }

// Dir is the private folder in which the process runs.
func (p *Process) Dir() string { return p.dir }
