// Command coupond hands a limited stock of coupons to the first users who ask.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"coupond/internal/rehearse"
	"coupond/internal/server"
	"coupond/internal/store"
)

// The exit statuses.
const (
	exitOK      = 0
	exitFinding = 1 // an audit or a rehearsal found a broken promise
	exitTrouble = 2 // the command could not do its work
)

type cli struct {
	LogLevel slog.Level `default:"info" help:"Least level that is logged: debug, info, warn or error."`

	Serve       serveCmd       `cmd:"" help:"Serve the API."`
	Write       writeCmd       `cmd:"" help:"Write issuances from Kafka to the store, without the API."`
	Audit       auditCmd       `cmd:"" help:"Compare gate, ledger and store. Exits 1 on a broken promise."`
	Resume      resumeCmd      `cmd:"" help:"Lift the hold, so that coupons are sold again."`
	Sweep       sweepCmd       `cmd:"" help:"Write what the ledgers of a Redis still hold, such as one that was left behind."`
	Adopt       adoptCmd       `cmd:"" help:"Take a restored database back into service, or make a copy its own deployment."`
	DeadLetters deadLettersCmd `cmd:"" help:"List, retry or discard what is parked."`
	ForgetTopic forgetTopicCmd `cmd:"" help:"Stop recoveries waiting for Kafka topics that no instance uses."`
	Purge       purgeCmd       `cmd:"" help:"Delete the rows of finished coupons."`
	CopyStore   copyStoreCmd   `cmd:"" help:"Move embedded mode's store from --data to an empty --mysql."`
	Rehearse    rehearseCmd    `cmd:"" help:"Run a throwaway drop on a deployment. Exits 1 on a mismatch."`
	Version     versionCmd     `cmd:"" help:"Print the version."`
}

// env is what a command runs in.
type env struct {
	ctx            context.Context
	stdout, stderr io.Writer
	log            *slog.Logger
}

func withStore(e *env, cfg server.ServersConfig, work func(*store.Store) error) error {
	s, err := server.OpenStore(e.ctx, cfg, store.Existing)
	if err != nil {
		return err
	}
	defer s.Close()
	return work(s)
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func newParser(c *cli, stdout, stderr io.Writer) *kong.Kong {
	return kong.Must(c, kong.Name("coupond"), kong.DefaultEnvars("COUPOND"), kong.Writers(stdout, stderr),
		kong.Description("Hands a limited stock of coupons to the first users who ask, and keeps every win."))
}

// run returns the exit status, after printing any error as one line.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	err := runCommand(ctx, expandAliases(args), stdout, stderr)
	if err == nil {
		return exitOK
	}
	fmt.Fprintln(stderr, "coupond:", strings.ReplaceAll(err.Error(), "\n", "; "))
	if errors.Is(err, errBroken) || errors.Is(err, rehearse.ErrMismatch) {
		return exitFinding
	}
	return exitTrouble
}

func runCommand(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	var c cli
	command, err := newParser(&c, stdout, stderr).Parse(args)
	if err != nil {
		return withoutValues(err)
	}
	if err := checkTexts(command); err != nil {
		return err
	}
	log := slog.New(slog.NewJSONHandler(stderr, &slog.HandlerOptions{Level: c.LogLevel}))
	return command.Run(&env{ctx: ctx, stdout: stdout, stderr: stderr, log: log})
}

// expandAliases accepts the other usual ways to ask for help and for the version.
func expandAliases(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return slices.Concat(args[1:], []string{"--help"})
	case args[0] == "--version":
		return []string{"version"}
	}
	return args
}

// withoutValues keeps a misplaced argument out of a parse error. It is usually a
// DSN or a key that has lost its flag.
func withoutValues(err error) error {
	if start, _, misplaced := strings.Cut(err.Error(), " but got "); misplaced {
		return errors.New(start + "; if it starts with a hyphen, write --flag=VALUE")
	}
	rest, stray := strings.CutPrefix(err.Error(), "unexpected argument ")
	if !stray {
		return err
	}
	if _, hint, ok := strings.Cut(rest, ", did you mean"); ok {
		return errors.New("unknown command, did you mean" + hint)
	}
	return errors.New("an argument is neither a command nor the value of a flag; see --help")
}
