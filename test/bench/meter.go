package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"coupond/internal/client"
)

// meter finds what the timed part of a trial costs each process.
type meter struct {
	session  *session
	before   figures
	profiler errgroup.Group
}

func (s *session) newMeter() *meter { return &meter{session: s} }

func (m *meter) start(ctx context.Context) {
	m.before = m.session.cpu()
	m.profiler.Go(func() error { return m.session.saveProfile(ctx) })
}

// stop returns the CPU time for each of that many requests, and the server's memory.
func (m *meter) stop(requests int64) (figures, error) {
	f := m.session.cpu()
	for c, seconds := range f {
		f[c] = (seconds - m.before[c]) * 1e6 / float64(requests)
	}
	f[colRSS] = residentMB(m.session.server.PID())
	return f, m.profiler.Wait()
}

// cpu returns the CPU seconds that each process has used.
func (s *session) cpu() figures {
	f := figures{colServerCPU: cpuSeconds(s.server.PID()), colGeneratorCPU: cpuSeconds(os.Getpid())}
	if !s.trial.workload.tuning.embedded {
		f[colRedisCPU], f[colMySQLCPU] = cpuSeconds(s.redis.PID()), cpuSeconds(s.rig.mysql.PID())
	}
	for _, relay := range s.relays {
		f[colRelayCPU] += cpuSeconds(relay.PID())
	}
	if s.strategy.name == coupondKafka {
		f[colKafkaCPU] = cpuSeconds(s.rig.kafka.PID())
	}
	return f
}

// saveProfile profiles coupond for the whole seconds of the trial, if that is wanted.
func (s *session) saveProfile(ctx context.Context) error {
	if s.trial.profile == "" {
		return nil
	}
	pprof := client.New(s.pprofURL, "")
	defer pprof.Close()
	path := fmt.Sprintf("/debug/pprof/profile?seconds=%d", max(s.trial.duration/time.Second, 1))
	resp, err := pprof.Do(ctx, client.Request{Method: http.MethodGet, Path: path})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", path, resp.Status)
	}
	profile, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(s.trial.profile, profile, 0o600)
}
