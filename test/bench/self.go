package bench

import (
	"context"
	"os"

	"coupond/test/bench/baseline"
	"coupond/test/bench/relay"
	"coupond/test/testbed"
)

// ServeIfAsked returns at once, unless this process was started to be a baseline or
// a relay. Call it first in main.
func ServeIfAsked() {
	baseline.ServeIfAsked()
	relay.ServeIfAsked()
}

// startSelf runs this program again, as the server that env describes.
func startSelf(ctx context.Context, env string, ready func(context.Context) error) (*testbed.Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return testbed.StartProcess(ctx, testbed.Command{Path: self, Env: []string{env}, Ready: ready})
}
