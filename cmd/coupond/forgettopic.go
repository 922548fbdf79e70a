package main

import (
	"errors"
	"fmt"

	"coupond/internal/server"
	"coupond/internal/store"
)

type forgetTopicCmd struct {
	Servers server.ServersConfig `embed:""`
}

func (c *forgetTopicCmd) Run(e *env) error {
	return withStore(e, c.Servers, func(s *store.Store) error {
		unused, err := s.UnusedTopics(e.ctx)
		if err != nil {
			return err
		}
		if len(unused) == 0 {
			return errors.New("no recorded topic is out of use; first restart every instance with another --queue or topic")
		}
		for _, topic := range unused {
			if err := s.AbandonTopic(e.ctx, topic); err != nil {
				return err
			}
			fmt.Fprintf(e.stdout, "forgot topic %q of group %q\n", topic.Name, topic.Group)
		}
		return nil
	})
}
