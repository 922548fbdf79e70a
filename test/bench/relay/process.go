package relay

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"runtime"
	"time"
)

const configVariable = "COUPONBENCH_RELAY"

// Config describes a relay that is a process of its own. There a busy load generator
// cannot hold it up, and its CPU time can be told apart.
type Config struct {
	Listen, Target string
	RoundTrip      time.Duration
}

// Env returns the environment variable that turns a run of this same program into the relay.
func (c Config) Env() (string, error) {
	encoded, err := json.Marshal(c)
	return configVariable + "=" + string(encoded), err
}

// ServeIfAsked returns at once, unless the process was started with Config.Env:
// then it relays until it is killed.
func ServeIfAsked() {
	encoded, asked := os.LookupEnv(configVariable)
	if !asked {
		return
	}
	fmt.Fprintln(os.Stderr, "relay:", serveConfig(context.Background(), encoded))
	os.Exit(1)
}

func serveConfig(ctx context.Context, encoded string) error {
	var c Config
	if err := json.Unmarshal([]byte(encoded), &c); err != nil {
		return err
	}
	// More threads would spend their time waking each other.
	runtime.GOMAXPROCS(1)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
	if err != nil {
		return err
	}
	return Serve(ctx, listener, c.Target, c.RoundTrip)
}
