package upgrade

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

const (
	// patience bounds every wait. It is long because the machine may be crowded.
	patience  = 90 * time.Second
	pollEvery = 100 * time.Millisecond
	// parallelTests exceeds the cores, since most tests wait for a dead instance's lease.
	parallelTests = "6"
)

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", parallelTests); err != nil {
		panic(err)
	}
	testbed.Main(m)
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, patience, pollEvery)
}

// today builds the binary under test.
func today(t *testing.T) string {
	t.Helper()
	binary, err := testbed.BuildCoupond(t.Context())
	require.NoError(t, err)
	return binary
}

// deployment is one binary and the places where it stores things.
type deployment struct {
	t      *testing.T
	binary string
	// flags lead any command to the servers or the folder.
	flags []string

	redis    *testbed.Redis    // nil when embedded
	database *testbed.Database // nil when embedded
	folder   string            // empty unless embedded
	broker   *testbed.Kafka    // nil without Kafka
	topic    *topic            // nil without Kafka
}

func onServers(t *testing.T, binary string) *deployment {
	redis := testbed.RedisFor(t, testbed.RedisOptions{})
	database := testbed.DatabaseFor(t)
	flags := []string{"--redis", redis.URL(), "--mysql", database.DSN()}
	return &deployment{t: t, binary: binary, flags: flags, redis: redis, database: database}
}

func embedded(t *testing.T, binary string) *deployment {
	folder := t.TempDir()
	return &deployment{t: t, binary: binary, flags: []string{"--data", folder}, folder: folder}
}

func (d *deployment) saveFolder(f fixture) {
	require.NoError(d.t, os.CopyFS(f.file(dataFolder), os.DirFS(d.folder)))
}

func (d *deployment) loadFolder(f fixture) {
	require.NoError(d.t, os.CopyFS(d.folder, os.DirFS(f.file(dataFolder))))
}

func (d *deployment) serve(flags ...string) *instance {
	args := slices.Concat(d.flags, tokenFlags, []string{"--shutdown-delay=0s"}, flags)
	process := testbed.CoupondFor(d.t, testbed.CoupondOptions{Binary: d.binary, Args: args})
	return &instance{Coupond: process, d: d}
}

// command is a command line and its outcome.
type command struct {
	Args   []string `json:"args"`
	Status int      `json:"status"`
	// Lines has a JSON value for each line of output. Plain text is a string.
	Lines []json.RawMessage `json:"lines"`
}

func (d *deployment) run(args ...string) command {
	t := d.t
	cmd := exec.CommandContext(t.Context(), d.binary, slices.Concat(args, d.flags)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "COUPOND_") })
	stdout, err := cmd.Output()
	if !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	ran := command{Args: args, Status: cmd.ProcessState.ExitCode()}
	for line := range strings.Lines(string(stdout)) {
		value := json.RawMessage(line)
		if !json.Valid(value) {
			value = toJSON(t, line)
		}
		ran.Lines = append(ran.Lines, canonical(t, value))
	}
	return ran
}
