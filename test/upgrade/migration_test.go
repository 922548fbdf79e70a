package upgrade

import (
	"context"
	"database/sql"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/manual"
	"coupond/test/testbed"
)

// The ledger that an instance of 966b773 left, with that instance's heartbeat row.
const ledgerOf966b773 = fixture("testdata/966b773/ledger")

const (
	oldBeatEvery = 500 * time.Millisecond
	oldNow       = "CAST(UNIX_TIMESTAMP(NOW(3)) * 1000 AS SIGNED)"
	oldBeat      = "UPDATE instances SET beats = beats + 1, beat_ms = " + oldNow + ", seen = 50, settled = 48 WHERE id = 'e962b4fb6684ead1'"
	oldHistory   = `INSERT INTO history (coupon_id, happened_at, action, user_id, order_id, reason, changes)
		VALUES (1, '2027-01-01', 'redeem', 'bob', 'A', NULL, NULL)`
)

// oldTransactions are what 966b773 sends, with values for the placeholders.
var oldTransactions = map[string][]string{
	"the heartbeat": {oldBeat},
	"joining": {
		"INSERT INTO instances (id, beats, beat_ms, seen, settled, topic, topic_group) VALUES ('0123456789abcdef', 0, " + oldNow + ", 0, 0, NULL, NULL)",
	},
	"reading coupons": {
		`SELECT id, uid, coupon_key, name, total_quantity, issued_quantity, access, starts_at, ends_at, validity_days,
			valid_until, paused, metadata, archived, freed, version, epoch, loaded_epoch, revision FROM coupons WHERE id = 1`,
	},
	"the writer's batch": {
		"INSERT INTO issuances (coupon_id, serial, user_id, issued_at, expires_at) VALUES (1, 999, 'sleeper', '2027-01-01', NULL)",
		`SELECT id, uid, total_quantity - issued_quantity AS room, epoch, loaded_epoch AS loadedepoch
			FROM coupons WHERE id IN (1) ORDER BY id FOR UPDATE`,
		"UPDATE coupons SET issued_quantity = issued_quantity + CASE WHEN id IN (1) THEN 1 END WHERE id IN (1)",
	},
	"history, which every redeem, release, revoke and edit writes": {oldHistory},
}

// rehearse runs statements up to the first that fails, and undoes them.
func (d *deployment) rehearse(statements []string) error {
	ctx := d.t.Context()
	// The writers of a running instance must not wait for range locks of this one.
	tx, err := d.database.DB.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	require.NoError(d.t, err)
	defer func() { require.NoError(d.t, tx.Rollback()) }()
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// beatAsOldInstance keeps the fixture's instance alive until it is killed.
func (d *deployment) beatAsOldInstance() (kill func()) {
	alive, cancel := context.WithCancel(d.t.Context())
	beat := func() {
		_, err := d.database.DB.ExecContext(context.WithoutCancel(alive), oldBeat)
		assert.NoError(d.t, err, "the old instance's heartbeat")
	}
	beat()
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			select {
			case <-alive.Done():
				return
			case <-time.After(oldBeatEvery):
				beat()
			}
		}
	})
	kill = func() {
		cancel()
		beating.Wait()
	}
	d.t.Cleanup(kill)
	return kill
}

// output runs a command to its end, and returns its status and all that it printed.
func (d *deployment) output(environ []string, args ...string) (status int, printed string) {
	ctx, cancel := context.WithTimeout(d.t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, d.binary, args...)
	cmd.Env = environ
	output, err := cmd.CombinedOutput()
	if !errors.As(err, new(*exec.ExitError)) {
		require.NoError(d.t, err)
	}
	return cmd.ProcessState.ExitCode(), string(output)
}

func TestUpgradeFrom966b773WaitsForOldInstancesAndThenShutsThemOut(t *testing.T) {
	t.Parallel()
	d := onServers(t, today(t))
	d.loadStore(ledgerOf966b773)
	d.loadRedis(ledgerOf966b773)
	d.adoptRedisIdentity()
	steps := manual.Follow(t, "Upgrading from 966b773")
	steps.Export("COUPOND_REDIS", d.redis.URL())
	steps.Export("COUPOND_MYSQL", d.database.DSN())
	steps.Export("COUPOND_ADMIN_KEY", testbed.AdminKey)
	steps.Export("COUPOND_SHUTDOWN_DELAY", "0s")

	kill := d.beatAsOldInstance()
	status, printed := d.output(steps.Environ(), "serve", "--listen", "127.0.0.1:0")
	require.Equal(t, 2, status, printed)
	assert.Regexp(t, `(?i)\bstop`, printed, "the step that was left out")
	kill()
	for name, statements := range oldTransactions {
		require.NoError(t, d.rehearse(statements), "before the migration: %s", name)
	}

	args := slices.Concat(steps.Next("serve")[1:], tokenFlags)
	n := &instance{Coupond: testbed.CoupondFor(t, testbed.CoupondOptions{Args: args, Env: steps.Environ()}), d: d}
	const unknownColumn, noDefault = 1054, 1364
	for name, statements := range oldTransactions {
		var refusal *mysql.MySQLError
		require.ErrorAs(t, d.rehearse(statements), &refusal, "after the migration: %s", name)
		assert.Contains(t, []uint16{unknownColumn, noDefault}, refusal.Number, "%s: %s", name, refusal)
	}

	// One coupon of the fixture has a dead letter, so its audit failed before the upgrade too.
	status, printed = d.output(steps.Environ(), steps.Next("audit")...)
	assert.Equal(t, 1, status, printed)
	assert.Contains(t, printed, "coupon 10: BROKEN")
	assert.Equal(t, 12, strings.Count(printed, ": ok ("), printed)
	n.requireTakenOver(ledgerOf966b773)
}
