package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var aptGet = executable{path: "apt-get", env: []string{"DEBIAN_FRONTEND=noninteractive", "LC_ALL=C"}}

// Install fetches ahead of time whatever the tests would otherwise stop for.
func Install(ctx context.Context) error {
	_, redisErr := redisProgram.find(ctx)
	mysql, mysqlErr := findMySQL(ctx)
	if mysqlErr == nil {
		_, mysqlErr = mysql.template(ctx)
	}
	_, kafkaErr := findKafka(ctx)
	_, chromiumErr := Chromium(ctx)
	return errors.Join(redisErr, mysqlErr, kafkaErr, chromiumErr)
}

func condaClient() (string, bool) {
	return firstExecutable([]string{"micromamba", "mamba", "conda"}, "")
}

func announce(what, source string) {
	fmt.Fprintf(os.Stderr, "testbed: installing %s from %s (once)\n", what, source)
}

func (p program) fromConda(ctx context.Context) (executable, error) {
	prefix, err := cached(ctx, "conda", strings.ReplaceAll(p.conda, "=", "-"), func(dir string) error {
		client, ok := condaClient()
		if !ok {
			return errors.New("none of micromamba, mamba and conda is on the PATH")
		}
		announce(p.conda, "conda-forge")
		_, err := executable{path: client}.run(ctx, "",
			"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge", p.conda)
		return err
	})
	if err != nil {
		return executable{}, fmt.Errorf("install %s: %w", p.conda, err)
	}
	bin := filepath.Join(prefix, "bin")
	return p.within([]string{"PATH=" + bin + ":" + os.Getenv("PATH")}, bin)
}

func (p program) fromDebian(ctx context.Context) (executable, error) {
	if !p.server {
		return p.installSystemWide(ctx)
	}
	root, err := cached(ctx, "debian", p.names[0], func(dir string) error {
		announce(p.debian[0], "Debian's packages")
		return unpackDebian(ctx, dir, p.debian)
	})
	if err != nil {
		return executable{}, fmt.Errorf("install %s: %w", p.debian[0], err)
	}
	libraries, _ := filepath.Glob(filepath.Join(root, "usr/lib/*-linux-gnu*"))
	older, _ := filepath.Glob(filepath.Join(root, "lib/*-linux-gnu*"))
	env := []string{"LD_LIBRARY_PATH=" + strings.Join(append(libraries, older...), ":")}
	return p.within(env, filepath.Join(root, "usr/bin"), filepath.Join(root, "usr/sbin"))
}

func (p program) within(env []string, dirs ...string) (executable, error) {
	path, ok := firstExecutable(p.names, dirs...)
	if !ok {
		return executable{}, fmt.Errorf("no %s in %s", p.names[0], strings.Join(dirs, " or "))
	}
	return executable{path: path, env: env}, nil
}

// unpackDebian extracts packages, with the dependencies that this system
// lacks, under dir. It needs no root and runs none of their scripts.
func unpackDebian(ctx context.Context, dir string, packages []string) error {
	work, err := scratchDir("apt")
	if err != nil {
		return err
	}
	defer discard(work)
	if err := errors.Join(os.MkdirAll(dir, 0o750), os.MkdirAll(filepath.Join(work, "lists/partial"), 0o750)); err != nil {
		return err
	}
	// The system's package lists may be stale or absent, and only root can
	// refresh them, so this keeps its own.
	apt := func(args ...string) (string, error) {
		private := []string{"-o", "Dir::State::Lists=" + filepath.Join(work, "lists"), "-o", "Dir::Cache=" + work}
		return aptGet.run(ctx, work, append(private, args...)...)
	}
	if _, err := apt("update"); err != nil {
		return err
	}
	plan, err := apt(append([]string{"install", "--simulate", "--no-install-recommends"}, packages...)...)
	if err != nil {
		return err
	}
	wanted := slices.Clone(packages)
	for line := range strings.Lines(plan) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "Inst" && !slices.Contains(wanted, words[1]) {
			wanted = append(wanted, words[1])
		}
	}
	if _, err := apt(append([]string{"download"}, wanted...)...); err != nil {
		return err
	}
	archives, _ := filepath.Glob(filepath.Join(work, "*.deb"))
	for _, archive := range archives {
		if _, err := (executable{path: "dpkg"}).run(ctx, "", "--extract", archive, dir); err != nil {
			return err
		}
	}
	return nil
}

// installSystemWide is for Java, Maven and Chromium, whose Debian packages
// work only at their own paths. None of them starts a service.
func (p program) installSystemWide(ctx context.Context) (executable, error) {
	if os.Geteuid() != 0 {
		return executable{}, fmt.Errorf("%s is not installed: run `sudo apt-get install %s` or set %s to its path",
			p.names[0], strings.Join(p.debian, " "), p.override)
	}
	dir, err := cacheDir("debian")
	if err != nil {
		return executable{}, err
	}
	// apt-get fails rather than waits when another holds its lock.
	err = withLock(ctx, filepath.Join(dir, "apt.lock"), func() error {
		announce(p.debian[0], "Debian's packages")
		if _, err := aptGet.run(ctx, "", "update"); err != nil {
			return err
		}
		_, err := aptGet.run(ctx, "", append([]string{"install", "--yes", "--no-install-recommends"}, p.debian...)...)
		return err
	})
	if err != nil {
		return executable{}, fmt.Errorf("install %s: %w", p.debian[0], err)
	}
	return p.within(nil, "/usr/bin")
}
