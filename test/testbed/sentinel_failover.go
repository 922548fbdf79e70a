package testbed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// Failover has the sentinels promote the node to, lagging or not, whether the
// primary is alive or not. It does not wait for the other nodes to follow.
func (s *Sentinel) Failover(ctx context.Context, to *Redis) error {
	if err := s.promote(ctx, to); err != nil {
		return err
	}
	return s.inform(ctx, to)
}

// Split fails over to the node to behind the old primary's back. Until Heal,
// that one goes on taking writes, with no replica, from the users of StaleURL.
func (s *Sentinel) Split(ctx context.Context, to *Redis) error {
	old, err := s.Primary(ctx)
	if err != nil {
		return err
	}
	if err := s.prefer(ctx, to); err != nil {
		return err
	}
	if err := old.client.ACLSetUser(ctx, sentinelUser, "-@all").Err(); err != nil {
		return err
	}
	if err := s.promote(ctx, to); err != nil {
		return err
	}
	return Await(ctx, func(ctx context.Context) error {
		return each(s.others(old), func(node *Redis) error {
			addr, _, err := node.upstream(ctx)
			if addr == old.Addr {
				return errors.New("still a replica of the old primary")
			}
			return err
		})
	})
}

// prefer makes to the only node that the sentinels may promote.
func (s *Sentinel) prefer(ctx context.Context, to *Redis) error {
	if err := s.setPriorities(ctx, func(node *Redis) bool { return node == to }); err != nil {
		return err
	}
	return Await(ctx, func(ctx context.Context) error {
		return each(s.Sentinels, func(sentinel *Redis) error {
			eligible, err := s.eligible(ctx, sentinel)
			if err == nil && slices.ContainsFunc(eligible, func(node *Redis) bool { return node != to }) {
				err = errors.New("it would still promote another replica")
			}
			return err
		})
	})
}

func (s *Sentinel) promote(ctx context.Context, to *Redis) error {
	if err := s.prefer(ctx, to); err != nil {
		return fmt.Errorf("promote %s: %w", to.Addr, err)
	}
	err := Await(ctx, func(ctx context.Context) error {
		primary, err := s.agreedPrimary(ctx)
		if err != nil || primary == to {
			return err
		}
		// One sentinel is asked, and refuses while its failover is under way.
		err = reachable(s.Sentinels)[0].client.Do(ctx, "sentinel", "failover", SentinelMaster).Err()
		return errors.Join(errors.New("not promoted yet"), err)
	})
	if err != nil {
		return fmt.Errorf("promote %s: %w", to.Addr, err)
	}
	return s.restoreNodes(ctx)
}

func (s *Sentinel) setPriorities(ctx context.Context, eligible func(*Redis) bool) error {
	return each(s.Nodes, func(node *Redis) error {
		priority := "0"
		if eligible(node) {
			priority = "100"
		}
		return node.client.ConfigSet(ctx, "replica-priority", priority).Err()
	})
}

func (s *Sentinel) restoreNodes(ctx context.Context) error {
	return errors.Join(
		s.setPriorities(ctx, func(*Redis) bool { return true }),
		each(s.Nodes, func(node *Redis) error { return node.CatchUp(ctx) }),
	)
}

// eligible lists the reachable replicas that a sentinel considers promotable.
func (s *Sentinel) eligible(ctx context.Context, sentinel *Redis) ([]*Redis, error) {
	replicas := redis.NewMapStringStringSliceCmd(ctx, "sentinel", "replicas", SentinelMaster)
	if err := sentinel.client.Process(ctx, replicas); err != nil {
		return nil, err
	}
	var nodes []*Redis
	for _, replica := range replicas.Val() {
		node, err := s.node(replica["name"])
		if err != nil {
			return nil, err
		}
		if replica["flags"] == "slave" && replica["slave-priority"] != "0" {
			nodes = append(nodes, node)
		}
	}
	return reachable(nodes), nil
}

// inform points the observer at primary.
func (s *Sentinel) inform(ctx context.Context, primary *Redis) error {
	if addr, err := primaryAddr(ctx, s.observer); err != nil || addr == primary.Addr {
		return err
	}
	if err := s.observer.client.Do(ctx, "sentinel", "remove", SentinelMaster).Err(); err != nil {
		return err
	}
	return monitor(ctx, s.observer, primary, observerUser)
}

// Heal undoes Split and Lag, and waits until every running node follows one
// primary and the sentinels are ready for another failover.
func (s *Sentinel) Heal(ctx context.Context) error {
	err := each(s.Nodes, func(node *Redis) error { return node.client.ACLSetUser(ctx, sentinelUser, "+@all").Err() })
	if err := errors.Join(err, s.restoreNodes(ctx)); err != nil {
		return err
	}
	return Await(ctx, func(ctx context.Context) error {
		primary, err := s.agreedPrimary(ctx)
		if err != nil {
			return err
		}
		if !primary.responsive() {
			return errors.New("the primary is down")
		}
		replicas := reachable(s.others(primary))
		return errors.Join(
			s.inform(ctx, primary),
			each(replicas, func(node *Redis) error { return node.follows(ctx, primary) }),
			each(s.Sentinels, func(sentinel *Redis) error { return s.settled(ctx, sentinel, len(replicas)) }),
		)
	})
}

func (s *Sentinel) settled(ctx context.Context, sentinel *Redis, replicas int) error {
	view := redis.NewMapStringStringCmd(ctx, "sentinel", "master", SentinelMaster)
	eligible, err := s.eligible(ctx, sentinel)
	if err := errors.Join(err, sentinel.client.Process(ctx, view)); err != nil {
		return err
	}
	flags, peers := view.Val()["flags"], view.Val()["num-other-sentinels"]
	if flags != "master" || peers != strconv.Itoa(sentinelCount-1) || len(eligible) != replicas {
		return fmt.Errorf("it sees a %s with %d replicas, and %s other sentinels", flags, len(eligible), peers)
	}
	return nil
}
