package testbed

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	"golang.org/x/sync/errgroup"
)

// pairUser is the account in a pair's DSNs. Like a real application's, it has rights
// on its databases only, so a server that is read-only refuses its writes.
const pairUser = "shop"

// MySQLPair is a primary and its replica behind one address, as a managed service has
// them. One goroutine at a time may call its methods.
type MySQLPair struct {
	// Front is the one address. It leads new connections to Primary.
	Front *Proxy
	// Primary and Standby change places at each Switchover.
	Primary, Standby *MySQL

	// standbyAt is the place in Primary's log up to which Standby has everything,
	// while it is not following.
	standbyAt logPosition
}

// logPosition is a place in a server's binary log.
type logPosition struct {
	File     string `db:"File"`
	Position int64  `db:"Position"`
}

// StartMySQLPair starts both servers with the given options, but for TLS.
func StartMySQLPair(ctx context.Context, options MySQLOptions) (_ *MySQLPair, err error) {
	if options.TLS {
		return nil, errors.New("a MySQL pair has no TLS")
	}
	p := &MySQLPair{}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	var starts errgroup.Group
	for i, server := range []**MySQL{&p.Primary, &p.Standby} {
		starts.Go(func() (err error) {
			*server, err = startPairMember(ctx, options, i+1)
			return err
		})
	}
	if err := starts.Wait(); err != nil {
		return nil, err
	}
	if p.Front, err = StartProxy(p.Primary.Addr); err != nil {
		return nil, err
	}
	if p.standbyAt, err = p.Primary.logEnd(ctx); err != nil {
		return nil, err
	}
	err = p.Primary.execAll(ctx,
		fmt.Sprintf("CREATE USER %s@'%s' IDENTIFIED BY '%s'", pairUser, loopback, MySQLPassword),
		fmt.Sprintf("GRANT ALL ON `coupond%%`.* TO %s@'%s'", pairUser, loopback))
	if err != nil {
		return nil, err
	}
	return p, p.follow(ctx)
}

func startPairMember(ctx context.Context, options MySQLOptions, id int) (*MySQL, error) {
	args := []string{fmt.Sprint("--server-id=", id), "--log-bin=binlog", "--relay-log=relay", "--binlog-format=ROW"}
	if options.Fast {
		args = append(args, "--sync-binlog=0")
	}
	options.Args = slices.Concat(args, options.Args)
	return StartMySQL(ctx, options)
}

// MySQLPairFor is [StartMySQLPair] for one test.
func MySQLPairFor(tb testing.TB, options MySQLOptions) *MySQLPair {
	tb.Helper()
	return startFor(tb, StartMySQLPair, options)
}

// NewDatabase creates an empty database, whose DSN names Front and whose DB always
// reaches the primary. Its Server is the primary of this moment.
func (p *MySQLPair) NewDatabase(ctx context.Context) (*Database, error) {
	d, err := p.Primary.NewDatabase(ctx)
	if err != nil {
		return nil, err
	}
	d.Close()
	p.Standby.databases.Store(p.Primary.databases.Load()) // or it would use the name again
	d.addr, d.user = p.Front.Addr, pairUser
	if d.DB, err = sqlx.Open("mysql", d.DSN()+"?parseTime=true"); err != nil {
		return nil, err
	}
	d.DB.SetMaxIdleConns(0) // an idle connection would stay with the old primary
	return d, nil
}

// DatabaseFor gives a test an empty database on this pair.
func (p *MySQLPair) DatabaseFor(tb testing.TB) *Database {
	tb.Helper()
	database, err := p.NewDatabase(tb.Context())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(database.Close)
	return database
}

// Switchover makes the standby the primary, and loses no commit. The old primary stays
// up and keeps its connections. It is read-only, and gets no more changes until the
// next Switchover, which makes it the primary again.
func (p *MySQLPair) Switchover(ctx context.Context) error {
	if p.standbyAt != (logPosition{}) {
		if err := p.follow(ctx); err != nil {
			return err
		}
	}
	if err := p.Primary.execAll(ctx, "SET GLOBAL read_only = ON"); err != nil {
		return err
	}
	if err := p.awaitStandby(ctx); err != nil {
		return err
	}
	promotedAt, err := p.Standby.logEnd(ctx)
	if err != nil {
		return err
	}
	if err := p.Standby.execAll(ctx, "STOP REPLICA", "RESET REPLICA ALL", "SET GLOBAL read_only = OFF"); err != nil {
		return err
	}
	p.Primary, p.Standby, p.standbyAt = p.Standby, p.Primary, promotedAt
	p.Front.Redirect(p.Primary.Addr)
	return nil
}

// follow makes the standby a replica of the primary.
func (p *MySQLPair) follow(ctx context.Context) error {
	_, port, err := net.SplitHostPort(p.Primary.Addr)
	if err != nil {
		return err
	}
	source := fmt.Sprintf("SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s', "+
		"SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %d, SOURCE_CONNECT_RETRY = 1",
		loopback, port, MySQLUser, MySQLPassword, p.standbyAt.File, p.standbyAt.Position)
	change := "CHANGE REPLICATION SOURCE TO " + source + ", GET_SOURCE_PUBLIC_KEY = 1"
	if p.Standby.isMariaDB() {
		change = "CHANGE MASTER TO " + strings.ReplaceAll(source, "SOURCE_", "MASTER_")
	}
	if err := p.Standby.execAll(ctx, "SET GLOBAL read_only = ON", change, "START REPLICA"); err != nil {
		return err
	}
	p.standbyAt = logPosition{}
	return p.awaitStandby(ctx)
}

// awaitStandby waits until the standby has all that the primary has now.
func (p *MySQLPair) awaitStandby(ctx context.Context) error {
	end, err := p.Primary.logEnd(ctx)
	if err != nil {
		return err
	}
	wait := "SELECT SOURCE_POS_WAIT(?, ?, ?)"
	if p.Standby.isMariaDB() {
		wait = "SELECT MASTER_POS_WAIT(?, ?, ?)"
	}
	// The answer is NULL if replication has stopped, and -1 if the time ran out.
	var events sql.NullInt64
	if err := p.Standby.admin.GetContext(ctx, &events, wait, end.File, end.Position, awaitTimeout.Seconds()); err != nil {
		return err
	}
	if !events.Valid || events.Int64 < 0 {
		return fmt.Errorf("the replica did not reach %v\n%s", end, p.Standby.LogTail())
	}
	return nil
}

// LogTail returns the end of both servers' logs.
func (p *MySQLPair) LogTail() string { return p.Primary.LogTail() + "\n" + p.Standby.LogTail() }

// Close kills both servers and deletes their data.
func (p *MySQLPair) Close() {
	if p.Front != nil {
		p.Front.Close()
	}
	for _, server := range []*MySQL{p.Primary, p.Standby} {
		if server != nil {
			server.Close()
		}
	}
}

func (m *MySQL) isMariaDB() bool { return mysqld{version: m.Version}.mariaDB() }

func (m *MySQL) logEnd(ctx context.Context) (end logPosition, err error) {
	show := "SHOW BINARY LOG STATUS"
	if m.isMariaDB() {
		show = "SHOW MASTER STATUS"
	}
	// Unsafe passes over the other columns.
	err = m.admin.Unsafe().GetContext(ctx, &end, show)
	return end, err
}

func (m *MySQL) execAll(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := m.admin.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.30s: %w", statement, err)
		}
	}
	return nil
}
