package main

import (
	"encoding/json"
	"fmt"

	"coupond/internal/recovery"
	"coupond/internal/recovery/deadletter"
	"coupond/internal/server"
	"coupond/internal/store"
	"coupond/issuance"
)

type deadLettersCmd struct {
	Servers server.ServersConfig `embed:""`
	List    listLettersCmd       `cmd:"" default:"1" help:"Print each as a line of JSON."`
	Retry   retryLettersCmd      `cmd:"" help:"Give them rows, and delete those that then have one. Safe in mid-drop."`
	Discard discardLettersCmd    `cmd:"" help:"Delete the given ones for good."`
}

type listLettersCmd struct{}

// letterLine is a dead letter as it is printed.
type letterLine struct {
	ID       int64             `json:"id"`
	ParkedAt issuance.Instant  `json:"parked_at"`
	Reason   string            `json:"reason"`
	Issuance issuance.Issuance `json:"issuance,omitzero"`
	Source   string            `json:"source,omitempty"`
	Payload  string            `json:"payload,omitempty"`
}

func (listLettersCmd) Run(e *env, parent *deadLettersCmd) error {
	lines := json.NewEncoder(e.stdout)
	return withStore(e, parent.Servers, func(s *store.Store) error {
		return deadletter.Each(e.ctx, s, nil, func(d store.DeadLetter) error {
			return lines.Encode(letterLine{
				ID: d.ID, ParkedAt: d.ParkedAt, Reason: d.Reason, Issuance: d.Issuance, Source: d.Source, Payload: string(d.Payload),
			})
		})
	})
}

type retryLettersCmd struct {
	IDs        []int64 `arg:"" optional:"" name:"id" help:"Dead letters to retry. Without any, all."`
	RaiseTotal bool    `help:"Where a coupon's total is used up, raise it by what is missing."`
}

func (c *retryLettersCmd) Run(e *env, parent *deadLettersCmd) error {
	servers, err := server.Open(e.ctx, parent.Servers, store.Existing, e.log)
	if err != nil {
		return err
	}
	defer servers.Close()

	var parked int
	retrier := deadletter.Retrier{Store: servers.Store, RaiseTotal: c.RaiseTotal, Report: func(d store.DeadLetter, result store.Honoured) {
		switch {
		case result.Obstacle != "":
			parked++
			fmt.Fprintf(e.stdout, "%d stays parked: %s\n", d.ID, result.Obstacle)
		case d.Source == "" && result.Serial != d.Serial:
			fmt.Fprintf(e.stdout, "%d is stored, with serial %d since another user has %d\n", d.ID, result.Serial, d.Serial)
		default:
			fmt.Fprintf(e.stdout, "%d is stored\n", d.ID)
		}
	}}
	if servers.Embedded() {
		err = retrier.Retry(e.ctx, c.IDs)
	} else {
		err = servers.WithReconciler(e.ctx, e.log, func(r *recovery.Reconciler) error {
			retrier.Reconciler = r
			return retrier.Retry(e.ctx, c.IDs)
		})
	}
	if err == nil && parked > 0 {
		return fmt.Errorf("dead letters that stay parked: %d", parked)
	}
	return err
}

type discardLettersCmd struct {
	IDs []int64 `arg:"" name:"id" help:"Dead letters to delete."`
}

func (c *discardLettersCmd) Run(e *env, parent *deadLettersCmd) error {
	if len(c.IDs) == 0 {
		return nil // to Each, no IDs means every letter
	}
	return withStore(e, parent.Servers, func(s *store.Store) error {
		return deadletter.Each(e.ctx, s, c.IDs, func(d store.DeadLetter) error {
			if err := s.DeleteDeadLetter(e.ctx, d.ID); err != nil {
				return err
			}
			fmt.Fprintf(e.stdout, "%d is discarded\n", d.ID)
			return nil
		})
	})
}
