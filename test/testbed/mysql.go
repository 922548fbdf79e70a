package testbed

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/jmoiron/sqlx"
)

// The account in the DSNs of a lone server. It has all privileges.
const (
	MySQLUser     = "coupond"
	MySQLPassword = "testbed-mysql-password"
)

// MySQLOptions change a server that by default keeps its maker's durability.
type MySQLOptions struct {
	// Fast gives up fsync, the binary log and performance_schema. Commits
	// still survive Kill. Never measure such a server.
	Fast bool
	// BufferPoolMB and RedoLogMB keep the server's defaults when zero.
	BufferPoolMB int
	RedoLogMB    int
	// TLS makes the server refuse connections without it.
	TLS bool
	// Args follow the defaults on the command line, and so override them.
	Args []string
}

// MySQL is a running MySQL or MariaDB.
type MySQL struct {
	*Process
	Trust
	Addr string
	// Version is the server's own description of itself.
	Version string

	admin     *sqlx.DB
	databases atomic.Int64
}

// StartMySQL starts a server with no databases of ours.
func StartMySQL(ctx context.Context, options MySQLOptions) (*MySQL, error) {
	server, err := findMySQL(ctx)
	if err != nil {
		return nil, err
	}
	template, err := server.template(ctx)
	if err != nil {
		return nil, fmt.Errorf("initialise MySQL: %w", err)
	}
	m := &MySQL{Version: server.version}
	m.Process, err = launch(ctx, "mysql", func(p *Process) (Command, error) {
		port, err := p.reservePort()
		if err != nil {
			return Command{}, err
		}
		m.Addr = port.Addr
		data, initFile := filepath.Join(p.dir, "data"), filepath.Join(p.dir, "init.sql")
		account := fmt.Sprintf("CREATE USER IF NOT EXISTS %[1]s@'%[2]s' IDENTIFIED BY '%[3]s';\n"+
			"GRANT ALL ON *.* TO %[1]s@'%[2]s' WITH GRANT OPTION;\n", MySQLUser, loopback, MySQLPassword)
		if err := errors.Join(os.CopyFS(data, os.DirFS(template)), os.WriteFile(initFile, []byte(account), 0o600)); err != nil {
			return Command{}, err
		}
		// The template's server UUID is in this file, and a replica needs its own.
		if err := os.RemoveAll(filepath.Join(data, "auto.cnf")); err != nil {
			return Command{}, err
		}
		args := append(server.commonArgs(data),
			"--bind-address="+loopback, "--port="+port.String(), "--socket=mysql.sock", "--tmpdir="+p.dir,
			"--init-file="+initFile, "--max-connections=1000", "--loose-mysqlx=OFF", "--secure-file-priv="+p.dir)
		args = append(args, server.tuning(options)...)
		if options.TLS {
			if m.Trust, err = issueCertificate(p.dir); err != nil {
				return Command{}, err
			}
			args = append(args, "--ssl-ca="+m.CAFile, "--ssl-cert="+m.serverFile, "--ssl-key="+m.serverFile,
				"--require-secure-transport=ON")
		}
		if m.admin, err = m.open(""); err != nil {
			return Command{}, err
		}
		// An idle connection would be dead after each restart.
		m.admin.SetMaxIdleConns(0)
		return Command{Path: server.path, Args: append(args, options.Args...), Env: server.env, Ready: m.admin.PingContext}, nil
	})
	if err != nil {
		if m.admin != nil {
			_ = m.admin.Close()
		}
		return nil, err
	}
	return m, nil
}

// Close kills the server and deletes its data.
func (m *MySQL) Close() {
	m.Process.Close()
	_ = m.admin.Close()
}

// mysqld is an installed server of either make.
type mysqld struct {
	executable
	version string
	base    string // the folder that holds its bin and share
}

func findMySQL(ctx context.Context) (mysqld, error) {
	found, err := mysqlProgram.find(ctx)
	if err != nil {
		return mysqld{}, err
	}
	target, err := filepath.EvalSymlinks(found.path)
	if err != nil {
		return mysqld{}, err
	}
	banner, err := found.run(ctx, "", "--no-defaults", "--version")
	_, version, _ := strings.Cut(banner, " Ver ")
	return mysqld{executable: found, version: version, base: filepath.Dir(filepath.Dir(target))}, err
}

func (s mysqld) mariaDB() bool { return strings.Contains(s.version, "MariaDB") }

func (s mysqld) commonArgs(data string) []string {
	args := []string{"--no-defaults", "--basedir=" + s.base, "--datadir=" + data, "--skip-name-resolve"}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}

func (s mysqld) redoLog(megabytes int) string {
	if s.mariaDB() {
		return fmt.Sprintf("--innodb-log-file-size=%dM", megabytes)
	}
	return fmt.Sprintf("--innodb-redo-log-capacity=%dM", megabytes)
}

func (s mysqld) tuning(options MySQLOptions) []string {
	var args []string
	if options.Fast {
		args = append(args, "--innodb-flush-log-at-trx-commit=2", "--innodb-doublewrite=0",
			"--skip-log-bin", "--performance-schema=OFF")
	}
	if options.BufferPoolMB > 0 {
		args = append(args, fmt.Sprintf("--innodb-buffer-pool-size=%dM", options.BufferPoolMB))
	}
	if options.RedoLogMB > 0 {
		args = append(args, s.redoLog(options.RedoLogMB))
	}
	return args
}

// template returns an initialised data folder. Making one takes many seconds,
// and copying it a fraction of one.
func (s mysqld) template(ctx context.Context) (string, error) {
	const smallRedoLogMB = 8
	build := sha256.Sum256([]byte(s.path + s.version))
	return cached(ctx, "mysql-data", fmt.Sprintf("%x", build[:8]), func(dir string) error {
		args := append(s.commonArgs(dir), s.redoLog(smallRedoLogMB))
		if !s.mariaDB() {
			_, err := s.run(ctx, "", append(args, "--initialize-insecure")...)
			return err
		}
		installer := executable{path: filepath.Join(s.base, "bin", "mariadb-install-db"), env: s.env}
		_, err := installer.run(ctx, "", append(args, "--skip-test-db")...)
		return err
	})
}
