package testbed_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestAChildDiesWithItsParent(t *testing.T) {
	const asParent = "TESTBED_AS_PARENT"
	if os.Getenv(asParent) != "" {
		child := testbed.ProcessFor(t, testbed.Command{Path: "sleep", Args: []string{"120"}})
		fmt.Println(child.PID())
		<-child.Exited()
		return
	}
	self, err := os.Executable()
	require.NoError(t, err)
	parent := testbed.ProcessFor(t, testbed.Command{Path: self, Args: []string{"-test.run", t.Name()}, Env: []string{asParent + "=1"}})
	require.Eventually(t, func() bool { return strings.HasSuffix(parent.Log(), "\n") }, patience, glance)
	// An orphan that nobody reaps stays listed, but without a command line.
	childAlive := func() bool {
		commandLine, _ := os.ReadFile("/proc/" + strings.TrimSpace(parent.Log()) + "/cmdline")
		return len(commandLine) > 0
	}
	require.Eventually(t, childAlive, patience, glance)

	parent.Kill()
	require.Eventually(t, func() bool { return !childAlive() }, patience, glance)
}
