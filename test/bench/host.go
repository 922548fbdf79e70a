package bench

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"coupond/internal/pace"
)

const megabyte = 1e6

// usage returns a process's CPU seconds and resident megabytes. Both are NaN on a
// host without /proc, and the figures made from them are then left out.
func usage(pid int) (cpu, rss float64) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return math.NaN(), math.NaN()
	}
	stat, err := proc.Stat()
	if err != nil {
		return math.NaN(), math.NaN()
	}
	return stat.CPUTime(), float64(stat.ResidentMemory()) / megabyte
}

func cpuSeconds(pid int) float64 {
	cpu, _ := usage(pid)
	return cpu
}

func residentMB(pid int) float64 {
	_, rss := usage(pid)
	return rss
}

// peakMB returns the most resident megabytes that a process had while do ran.
func peakMB(ctx context.Context, pid int, do func() error) (float64, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	peak := make(chan float64, 1)
	go func() {
		highest := residentMB(pid)
		for pace.Sleep(ctx, pollInterval) == nil {
			highest = max(highest, residentMB(pid))
		}
		peak <- max(highest, residentMB(pid))
	}()
	err := do()
	stop()
	return <-peak, err
}

// throttling is how often, and for how long, this cgroup has run out of CPU quota.
type throttling struct {
	known   bool
	periods int64
	time    time.Duration
}

// readThrottling reads cgroup v1 or v2. Inside a container the process's own group
// is mounted at the top, so that is tried too.
func readThrottling(root fs.FS) throttling {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	var folders []string
	for line := range strings.Lines(string(groups)) {
		if parts := strings.SplitN(strings.TrimSpace(line), ":", 3); len(parts) == 3 {
			folders = append(folders, path.Join(parts[1], parts[2]))
		}
	}
	for _, folder := range append(folders, "cpu", "") {
		stat, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", folder, "cpu.stat"))
		counters := map[string]int64{}
		for line := range strings.Lines(string(stat)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			counters[name], _ = strconv.ParseInt(value, 10, 64)
		}
		if periods, ok := counters["nr_throttled"]; ok {
			nanoseconds := counters["throttled_time"] + counters["throttled_usec"]*1000
			return throttling{known: true, periods: periods, time: time.Duration(nanoseconds)}
		}
	}
	return throttling{}
}

func (t throttling) since(before throttling) string {
	switch {
	case !t.known:
		return "CPU throttling: this host has no cgroup counters."
	case t.periods == before.periods:
		return "CPU throttling: none."
	}
	return fmt.Sprintf("WARNING: the cgroup was throttled in %d periods, for %s in all.",
		t.periods-before.periods, (t.time - before.time).Round(time.Millisecond))
}
