package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"coupond/test/testbed"
)

const (
	fullQueueScenario = "full-queue"
	fullQueueCapacity = "--queue-capacity=200"
	stallTime         = 2 * time.Second
)

type burstCommand struct {
	Scenario string   `enum:"burst,retry-storm,full-queue" default:"burst" help:"Script in k6/: ${enum}."`
	Flags    []string `arg:"" optional:"" help:"More flags for coupond serve, after --."`
}

func (c burstCommand) Run(ctx context.Context, backend queue) error {
	k6, err := testbed.K6(ctx)
	if err != nil {
		return err
	}
	if c.Scenario == fullQueueScenario {
		c.Flags = append([]string{fullQueueCapacity}, c.Flags...)
	}
	var s stack
	defer s.close()
	if err := s.start(ctx, backend, testbed.CoupondOptions{Args: c.Flags}); err != nil {
		return err
	}
	// The rows are worth checking even when k6 has missed a threshold.
	if err := errors.Join(c.load(ctx, k6, &s), s.check(ctx), s.coupond.Stop()); err != nil {
		fmt.Fprintln(os.Stderr, s.coupond.LogTail())
		return err
	}
	return nil
}

func (c burstCommand) load(ctx context.Context, k6 string, s *stack) error {
	var faults sync.WaitGroup
	defer faults.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.Scenario == fullQueueScenario {
		faults.Go(func() { s.stall(ctx) })
	}

	cmd := exec.CommandContext(ctx, k6, "run", "--no-usage-report", "--address=", filepath.Join("k6", c.Scenario+".js"))
	cmd.Env = append(os.Environ(), "BASE_URL="+s.coupond.URL, "ADMIN_KEY="+testbed.AdminKey, "API_KEY="+testbed.APIKey)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("k6: %w", err)
	}
	return nil
}

// stall freezes the server that frees queue slots, once the drop is under way.
func (s *stack) stall(ctx context.Context) {
	err := testbed.Await(ctx, func(ctx context.Context) error {
		var serial int
		return s.database.DB.GetContext(ctx, &serial, "SELECT serial FROM issuances LIMIT 1")
	})
	if err != nil {
		return // The scenario's own threshold reports a queue that never filled.
	}
	server := s.database.Server.Process
	if s.kafka != nil {
		server = s.kafka.Process
	}
	server.Pause()
	defer server.Resume()
	time.Sleep(stallTime)
}
