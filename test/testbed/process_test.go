package testbed_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestAFailedStartReportsTheOutput(t *testing.T) {
	_, err := testbed.StartProcess(t.Context(), testbed.Command{
		Path: "sh", Args: []string{"-c", "echo bad flag; exit 3"},
		Ready: func(context.Context) error { return errors.New("not ready") },
	})
	require.ErrorContains(t, err, "exit status 3")
	require.ErrorContains(t, err, "bad flag")
}

func TestAPausedServerAnswersOnlyAfterResume(t *testing.T) {
	r := testbed.RedisFor(t, testbed.RedisOptions{NoFsync: true})
	r.Pause()
	require.Error(t, r.Client().Ping(briefly(t)).Err())
	r.Resume()
	require.NoError(t, r.Client().Ping(t.Context()).Err())
}

func TestStopReturnsTheExitError(t *testing.T) {
	require.NoError(t, testbed.RedisFor(t, testbed.RedisOptions{}).Stop())
	require.ErrorContains(t, testbed.ProcessFor(t, testbed.Command{Path: "sleep", Args: []string{"60"}}).Stop(), "terminated")
}

func TestCloseLeavesNothing(t *testing.T) {
	p := testbed.ProcessFor(t, testbed.Command{Path: "sleep", Args: []string{"60"}})
	p.Close()
	require.False(t, p.Running())
	require.NoDirExists(t, p.Dir())
	require.Error(t, p.Restart())
}

func TestTheDevelopersSettingsAreNotInherited(t *testing.T) {
	t.Setenv("COUPOND_QUEUE", "kafka")
	p := testbed.ProcessFor(t, testbed.Command{Path: "sh", Args: []string{"-c", "echo $COUPOND_QUEUE$HOME"}})
	<-p.Exited()
	require.Equal(t, os.Getenv("HOME")+"\n", p.Log())
}

func TestReservedPortsAreDistinct(t *testing.T) {
	// Without the locks, 200 draws from 5,000 would repeat 98 times in 100.
	seen := map[int]bool{}
	for range 200 {
		port, err := testbed.ReservePort()
		require.NoError(t, err)
		t.Cleanup(port.Release)
		require.False(t, seen[port.Number])
		seen[port.Number] = true
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Setenv("COUPOND_TEST_REDIS_SERVER", "")
	t.Setenv("COUPOND_TEST_SERVERS", "docker")
	_, err := testbed.StartRedis(t.Context(), testbed.RedisOptions{})
	require.ErrorContains(t, err, "COUPOND_TEST_SERVERS")

	t.Setenv("COUPOND_TEST_REDIS_SERVER", "/no/such/file")
	_, err = testbed.StartRedis(t.Context(), testbed.RedisOptions{})
	require.ErrorContains(t, err, "COUPOND_TEST_REDIS_SERVER")
}
