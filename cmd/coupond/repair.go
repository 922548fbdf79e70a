package main

import (
	"errors"
	"fmt"

	"coupond/internal/recovery/deadletter"
	"coupond/internal/server"
	"coupond/internal/store"
)

func withStore(e *env, cfg server.ServersConfig, work func(*store.Store) error) error {
	s, err := server.OpenStore(e.ctx, cfg, store.Existing)
	if err != nil {
		return err
	}
	defer s.Close()
	return work(s)
}

type deadLettersCmd struct {
	Servers server.ServersConfig `embed:""`
	List    listLettersCmd       `cmd:"" default:"1" help:"Print each as a line of JSON."`
	Retry   retryLettersCmd      `cmd:"" help:"Write them again, and delete those that are then stored."`
	Discard discardLettersCmd    `cmd:"" help:"Delete the given ones for good."`
}

type listLettersCmd struct{}

func (listLettersCmd) Run(e *env, parent *deadLettersCmd) error {
	return withStore(e, parent.Servers, func(s *store.Store) error { return deadletter.List(e.ctx, s, e.stdout) })
}

type retryLettersCmd struct {
	IDs []int64 `arg:"" optional:"" name:"id" help:"Dead letters to retry. Without any, all."`
}

func (c *retryLettersCmd) Run(e *env, parent *deadLettersCmd) error {
	return withStore(e, parent.Servers, func(s *store.Store) error { return deadletter.Retry(e.ctx, s, c.IDs, e.stdout) })
}

type discardLettersCmd struct {
	IDs []int64 `arg:"" name:"id" help:"Dead letters to delete."`
}

func (c *discardLettersCmd) Run(e *env, parent *deadLettersCmd) error {
	return withStore(e, parent.Servers, func(s *store.Store) error { return deadletter.Discard(e.ctx, s, c.IDs, e.stdout) })
}

type forgetTopicCmd struct {
	Servers server.ServersConfig `embed:""`
}

func (c *forgetTopicCmd) Run(e *env) error {
	return withStore(e, c.Servers, func(s *store.Store) error {
		unused, err := s.Topics(e.ctx, true)
		if err == nil && len(unused) == 0 {
			return errors.New("no recorded topic is out of use; first restart every instance with another --queue or topic")
		}
		for _, topic := range unused {
			if err := s.ForgetTopic(e.ctx, topic); err != nil {
				return err
			}
			fmt.Fprintf(e.stdout, "forgot topic %q of group %q\n", topic.Name, topic.Group)
		}
		return err
	})
}
