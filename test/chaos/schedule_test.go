package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// topology is a form of Redis, with the durability that goes with it.
type topology string

const (
	singleAOF    topology = "single aof"
	singleCommit topology = "single commit" // on a Redis that keeps nothing on disk
	sentinel     topology = "Sentinel"
	cluster      topology = "Cluster"
)

var (
	everyTopology = []topology{singleAOF, singleCommit, sentinel, cluster}
	// single has the topologies whose Redis can stand behind a proxy.
	single = []topology{singleAOF, singleCommit}
)

// fault is one thing that goes wrong.
type fault struct {
	name string
	on   []topology
	// play makes it happen, calling strike just before, and heals it.
	play func(*drop)

	kafkaOnly bool
	// harmsMySQL and harmsKafka ask for a server that no other schedule uses.
	harmsMySQL, harmsKafka bool
	// needsStandby and needsBrokers ask for a MySQL with a replica, and for a Kafka of three.
	// Those cost much, so such a fault has a schedule to itself.
	needsStandby, needsBrokers bool
	// splits gives the first instance a sentinel that can be kept in the dark.
	splits bool
	// last ends a schedule: the coupon is over, a top-up would hide the damage, or a hold may stand.
	last bool
}

var faults = slices.Concat(outages, losses, recoveryFaults(), editFaults, pairs())

func (f fault) isCostly() bool { return f.needsStandby || f.needsBrokers }

// turns is the order in which seeds take the faults. It is mixed, so that the schedules that
// run side by side do not all want a server of the same kind.
var turns = dice(0, 0).Perm(len(faults))

// schedule is a deployment and what happens to it.
type schedule struct {
	seed      uint64
	topology  topology
	queue     string
	instances int
	capacity  int
	// stock is the least that is left of the main coupon when a fault strikes.
	stock  int64
	faults []fault
}

// dice returns one of a seed's independent streams.
func dice(seed, stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// scheduleOf returns a deployment that suits a fault, with that fault alone.
func scheduleOf(seed uint64, f fault) schedule {
	r := dice(seed, 1)
	s := schedule{
		seed: seed, topology: pick(r, f.on...), queue: pick(r, "channel", "channel", "pool", "kafka"), instances: pick(r, 2, 2, 3),
		capacity: pick(r, 8, 100, 100_000), stock: pick[int64](r, 200, 250, 350), faults: []fault{f},
	}
	if f.kafkaOnly {
		s.queue = "kafka"
	}
	return s
}

// drawSchedule lets the seeds take the faults in turn as their last, so that each
// comes up, and draws a deployment and earlier faults that fit.
func drawSchedule(seed uint64) schedule {
	r := dice(seed, 2)
	s := scheduleOf(seed, faults[turns[seed%uint64(len(faults))]])
	if s.any(fault.isCostly) {
		return s
	}
	fitting := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
		return f.last || f.isCostly() || !slices.Contains(f.on, s.topology) || f.kafkaOnly && s.queue != "kafka"
	})
	for range pick(r, 0, 0, 0, 1, 1, 2) {
		s.faults = slices.Insert(s.faults, 0, pick(r, fitting...))
	}
	return s
}

func (s schedule) any(is func(fault) bool) bool { return slices.ContainsFunc(s.faults, is) }

func (s schedule) String() string {
	names := make([]string, len(s.faults))
	for i, f := range s.faults {
		names[i] = f.name
	}
	return fmt.Sprintf("seed %d: %s, %d instances, %s of %d, stock %d: %s",
		s.seed, s.topology, s.instances, s.queue, s.capacity, s.stock, strings.Join(names, ", "))
}
