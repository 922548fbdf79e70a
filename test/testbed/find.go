package testbed

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// sourceVariable forces Redis and MySQL to come from "conda" or "debian", or to be
// the alternatives that "valkey" stands for, whatever is on the PATH.
const sourceVariable = "COUPOND_TEST_SERVERS"

// program says how to find, and if need be install, something the testbed runs.
type program struct {
	names    []string // of the executable; the first also names its cache folder
	override string   // the variable that holds its path
	conda    string   // its conda-forge package, if any
	debian   []string // its Debian packages, if any
	// server marks programs whose Debian packages would start a system service
	// and are therefore only unpacked.
	server bool
	brew   string
	// alternative is the server that takes its place under "valkey".
	alternative *program
}

var (
	redisProgram = program{
		names: []string{"redis-server"}, override: "COUPOND_TEST_REDIS_SERVER", server: true,
		conda: "redis-server", debian: []string{"redis-server", "redis-tools"}, brew: "redis",
		alternative: &program{names: []string{"valkey-server"}, conda: "valkey-server"},
	}
	mysqlProgram = program{
		names: []string{"mysqld", "mariadbd"}, override: "COUPOND_TEST_MYSQLD", server: true,
		conda: "mysql-server", debian: []string{"mariadb-server-core", "mariadb-server", "mariadb-client-core"}, brew: "mysql",
		alternative: &program{names: []string{"mysqld"}, conda: "mysql-server=8.4"},
	}
	javaProgram = program{
		names: []string{"java"}, override: "COUPOND_TEST_JAVA",
		conda: "openjdk", debian: []string{"default-jre-headless"}, brew: "openjdk",
	}
	mavenProgram = program{
		names: []string{"mvn"}, override: "COUPOND_TEST_MVN",
		conda: "maven", debian: []string{"maven"}, brew: "maven",
	}
	chromiumProgram = program{
		names: []string{
			"chromium", "chromium-browser", "google-chrome",
			"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
		},
		override: "COUPOND_TEST_CHROMIUM", debian: []string{"chromium"}, brew: "--cask google-chrome",
	}
	k6Program = program{names: []string{"k6"}, override: "COUPOND_TEST_K6", conda: "k6", brew: "k6"}
)

// Chromium returns the path of a Chromium or Chrome, installing one if need be.
func Chromium(ctx context.Context) (string, error) {
	found, err := chromiumProgram.find(ctx)
	return found.path, err
}

// K6 returns the path of k6, installing it if need be.
func K6(ctx context.Context) (string, error) {
	found, err := k6Program.find(ctx)
	return found.path, err
}

// executable is a program on disk with the environment that it needs.
type executable struct {
	path string
	env  []string
}

// run waits for the executable to finish in dir and returns what it printed.
func (e executable) run(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, e.path, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), e.env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(e.path), err, tail(string(output)))
	}
	return string(bytes.TrimSpace(output)), nil
}

func (p program) find(ctx context.Context) (executable, error) {
	if path := os.Getenv(p.override); path != "" {
		path, err := exec.LookPath(path)
		if err != nil {
			return executable{}, fmt.Errorf("%s: %w", p.override, err)
		}
		path, err = filepath.Abs(path)
		return executable{path: path}, err
	}
	if source := os.Getenv(sourceVariable); source != "" && p.server {
		switch source {
		case "conda":
			return p.fromConda(ctx)
		case "debian":
			return p.fromDebian(ctx)
		case "valkey":
			return p.alternative.fromConda(ctx)
		default:
			return executable{}, fmt.Errorf("%s is %q: use conda, debian or valkey", sourceVariable, source)
		}
	}
	if path, ok := p.onSystem(); ok {
		return executable{path: path}, nil
	}
	if _, ok := condaClient(); ok && p.conda != "" {
		return p.fromConda(ctx)
	}
	if _, ok := firstExecutable([]string{"apt-get"}, ""); ok && len(p.debian) > 0 {
		return p.fromDebian(ctx)
	}
	return executable{}, p.missing()
}

func (p program) onSystem() (string, bool) { return firstExecutable(p.names, "", "/usr/sbin") }

func (p program) missing() error {
	return fmt.Errorf("%s is not installed: install it (with Homebrew, `brew install %s`) or set %s to its path",
		p.names[0], p.brew, p.override)
}

// firstExecutable looks for each name in each folder; "" stands for the PATH.
func firstExecutable(names []string, dirs ...string) (string, bool) {
	for _, dir := range dirs {
		for _, name := range names {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return path, true
			}
		}
	}
	return "", false
}
