package bench

import (
	"slices"

	"coupond/test/bench/baseline"
)

// The real binary, by its queue.
const (
	coupond      = "coupond"
	coupondPool  = "coupond-pool"
	coupondKafka = "coupond-kafka"
)

// strategy is one way to issue coupons.
type strategy struct {
	name string
	// queue is coupond's --queue, and empty for a baseline.
	queue string
	// lagging marks a baseline whose backlog takes minutes to write, one commit a win.
	lagging bool
	// brief marks a baseline that no target names. It runs once, for half the time.
	brief bool
}

var strategies = []strategy{
	{name: baseline.NoOp},
	{name: baseline.Naive, brief: true},
	{name: baseline.Pessimistic, brief: true},
	{name: baseline.Optimistic, brief: true},
	{name: baseline.OptimisticRetry, brief: true},
	{name: baseline.Conditional, brief: true},
	{name: baseline.RedisLock, brief: true},
	{name: baseline.RedisLockVersion, brief: true},
	{name: baseline.GateSync, brief: true},
	{name: baseline.Textbook, lagging: true},
	{name: baseline.PerRequest, lagging: true},
	{name: coupond, queue: "channel"},
	{name: coupondPool, queue: "pool"},
	{name: coupondKafka, queue: "kafka"},
}

// strategyNamed returns the zero strategy for an unknown name.
func strategyNamed(name string) strategy {
	if i := slices.IndexFunc(strategies, func(s strategy) bool { return s.name == name }); i >= 0 {
		return strategies[i]
	}
	return strategy{}
}

func (s strategy) isCoupond() bool { return s.queue != "" }

func (s strategy) isLock() bool {
	return s.name == baseline.RedisLock || s.name == baseline.RedisLockVersion
}

func (s strategy) canEmbed() bool { return s.name == coupond }

// stores is false for the one strategy whose answers mean nothing.
func (s strategy) stores() bool { return s.name != baseline.NoOp }
