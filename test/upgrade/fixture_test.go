package upgrade

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	storeFile    = "store.sql"
	redisFile    = "redis.jsonl"
	topicFile    = "topic.json"
	dataFolder   = "data"
	answersFile  = "answers.jsonl"
	commandsFile = "commands.jsonl"
)

var (
	releasedBinary = flag.String("record", "", "a released binary, from which to record fixtures before testing")
	releaseName    = flag.String("release", "", "the folder in testdata that -record fills")
)

// fixture is the folder that holds one state as one release left it.
type fixture string

func (f fixture) file(name string) string { return filepath.Join(string(f), name) }

// recorder makes a fixture by running a released binary.
type recorder func(t *testing.T, binary string, f fixture)

// forEachRelease tests each release's fixture of one name. With -record, it adds one first.
func forEachRelease(t *testing.T, name string, record recorder, test func(*testing.T, fixture)) {
	t.Parallel()
	if *releasedBinary != "" {
		require.NotEmpty(t, *releaseName, "-record needs -release")
		require.True(t, filepath.IsAbs(*releasedBinary), "-record needs an absolute path")
		folder := filepath.Join("testdata", *releaseName, name)
		require.NoDirExists(t, folder, "delete it to record it again")
		require.NoError(t, os.MkdirAll(folder, 0o750))
		recorded := t.Run("record", func(t *testing.T) { record(t, *releasedBinary, fixture(folder)) })
		require.True(t, recorded)
	}

	folders, err := filepath.Glob(filepath.Join("testdata", "*", name))
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		release := filepath.Base(filepath.Dir(folder))
		t.Run(release, func(t *testing.T) { test(t, fixture(folder)) })
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func writeFile(t *testing.T, path string, content []byte) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, content, 0o600))
}

// readLines reads a file that has one JSON value on each line.
func readLines[T any](t *testing.T, path string) (values []T) {
	t.Helper()
	for line := range bytes.Lines(readFile(t, path)) {
		values = append(values, fromJSON[T](t, line))
	}
	require.NotEmpty(t, values, path)
	return values
}

func writeLines[T any](t *testing.T, path string, values []T) {
	t.Helper()
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, value := range values {
		require.NoError(t, encoder.Encode(value))
	}
	writeFile(t, path, lines.Bytes())
}
