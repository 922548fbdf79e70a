package testbed

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// The keys that [StartCoupond] gives every instance.
const (
	AdminKey = "testbed-admin-key-0123456789"
	APIKey   = "testbed-api-key-0123456789"
)

var builds struct {
	sync.Mutex
	binaries map[string]string // by build flags
}

// BuildCoupond builds cmd/coupond, once for each set of flags, and returns the
// binary's path. The working directory must be inside the module.
//
// COUPOND_TEST_BINARY names another binary to test in place of the plain build, which
// shows whether a release has the fault that a new test is for.
func BuildCoupond(ctx context.Context, buildFlags ...string) (string, error) {
	if other := os.Getenv("COUPOND_TEST_BINARY"); other != "" && len(buildFlags) == 0 {
		return other, nil
	}
	builds.Lock()
	defer builds.Unlock()
	key := strings.Join(buildFlags, "\x00")
	if binary, ok := builds.binaries[key]; ok {
		return binary, nil
	}
	if err := dependOnSources(ctx); err != nil {
		return "", err
	}
	dir, err := scratchDir("build")
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, "coupond")
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", binary}, buildFlags, []string{"coupond/cmd/coupond"})
	if _, err := (executable{path: "go"}).run(ctx, "", args...); err != nil {
		discard(dir)
		return "", fmt.Errorf("build coupond: %w", err)
	}
	if builds.binaries == nil {
		builds.binaries = map[string]string{}
	}
	builds.binaries[key] = binary
	return binary, nil
}

// dependOnSources lists every folder of the module. `go test` repeats a cached
// pass until a file that the test itself has read changes, and it does not see what
// `go build` reads. Without this, a test of the binary would miss an edit to it.
func dependOnSources(ctx context.Context) error {
	goMod, err := executable{path: "go"}.run(ctx, "", "env", "GOMOD")
	if err != nil {
		return err
	}
	root := filepath.Dir(goMod)
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		// A folder that cannot be read is not part of the build, and neither is .git.
		if path != root && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
}

func discardBuilds() {
	builds.Lock()
	defer builds.Unlock()
	for _, binary := range builds.binaries {
		discard(filepath.Dir(binary))
	}
	builds.binaries = nil
}

// CoupondOptions describe one `coupond serve`.
type CoupondOptions struct {
	// Binary defaults to the result of BuildCoupond with no flags.
	Binary string
	// Args follow `serve --listen ADDR`. The instance runs in its own folder,
	// so paths must be absolute. With no Args it is embedded.
	Args []string
	Env  []string
	// Listen defaults to a private loopback port.
	Listen string
	// NoKeys leaves out AdminKey and APIKey.
	NoKeys bool
	// Echo, unless nil, gets a copy of the log.
	Echo io.Writer
}

// Coupond is a running instance.
type Coupond struct {
	*Process
	Addr string
	URL  string // with no trailing slash
}

// StartCoupond starts an instance and waits for its /readyz.
func StartCoupond(ctx context.Context, options CoupondOptions) (*Coupond, error) {
	var err error
	if options.Binary == "" {
		if options.Binary, err = BuildCoupond(ctx); err != nil {
			return nil, err
		}
	}
	var keys []string
	if !options.NoKeys {
		keys = []string{"COUPOND_ADMIN_KEY=" + AdminKey, "COUPOND_API_KEY=" + APIKey}
	}
	c := &Coupond{Addr: options.Listen}
	c.Process, err = launch(ctx, "coupond", func(p *Process) (Command, error) {
		if c.Addr == "" {
			port, err := p.reservePort()
			if err != nil {
				return Command{}, err
			}
			c.Addr = port.Addr
		} else if !(&Port{Addr: c.Addr}).unused() {
			// Otherwise the other program's /readyz could pass for ours.
			return Command{}, fmt.Errorf("cannot listen on %s", c.Addr)
		}
		c.URL = "http://" + c.Addr
		return Command{
			Path:  options.Binary,
			Args:  append([]string{"serve", "--listen", c.Addr}, options.Args...),
			Env:   append(keys, options.Env...),
			Echo:  options.Echo,
			Ready: HTTPReady(c.URL + "/readyz"),
		}, nil
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// HTTPReady is a [Command.Ready] that wants a 200 from url.
func HTTPReady(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
		if err != nil {
			return err
		}
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("GET %s: %s", url, response.Status)
		}
		return nil
	}
}
