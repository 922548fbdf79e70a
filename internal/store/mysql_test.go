package store

import (
	"crypto/x509"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestEveryUsualWayToAskForTLSGivesIt(t *testing.T) {
	t.Parallel()
	server := testbed.MySQLFor(t, testbed.MySQLOptions{Fast: true, TLS: true}) // refuses a login without TLS
	url := fmt.Sprintf("mysql://%s:%s@%s/%s?", testbed.MySQLUser, testbed.MySQLPassword, server.Addr, server.DatabaseFor(t).Name)
	open := func(params string, roots *x509.CertPool) error {
		s, err := OpenMySQL(t.Context(), url+params, roots, Migrate)
		if err == nil {
			s.Close()
		}
		return err
	}
	for _, params := range []string{
		"ssl-mode=REQUIRED", "ssl_mode=preferred", "sslmode=require", "sslMode=REQUIRED", "useSSL=true",
		"useSSL=true&requireSSL=true&verifyServerCertificate=false", "tls=false&ssl-mode=REQUIRED", "tls=skip-verify",
	} {
		assert.NoError(t, open(params, nil), params)
	}
	for _, params := range []string{
		"ssl-mode=VERIFY_CA", "ssl-mode=VERIFY_IDENTITY", "sslmode=verify-full", "ssl=true",
		"useSSL=true&verifyServerCertificate=true", "tls=true&ssl-mode=REQUIRED",
	} {
		assert.ErrorContains(t, open(params, nil), "certificate", params)
		assert.NoError(t, open(params, server.TLSConfig().RootCAs), params)
	}
}

func TestTLSThatIsAskedForIsNeverDropped(t *testing.T) {
	for _, params := range []string{"ssl-mode=REQUIRED", "sslmode=verify-ca", "useSSL=true", "tls=preferred&requireSSL=true"} {
		cfg, err := parseDSN("me@tcp(db)/shop?"+params, nil)
		require.NoError(t, err)
		assert.NotNil(t, cfg.TLS, params)
		assert.False(t, cfg.AllowFallbackToPlaintext, params)
	}
	for _, params := range []string{"ssl-mode=secret", "ssl-ca=secret.pem", "sslaccept=strict", "ssl", "strict=true", "trustCertificateKeyStorePassword=secret"} {
		_, err := parseDSN("mysql://me@db/shop?"+params, nil)
		name, _, _ := strings.Cut(params, "=")
		require.ErrorContains(t, err, name)
		assert.NotContains(t, err.Error(), "secret")
	}
	cfg, err := parseDSN("mysql://me@db/shop?ssl-mode=DISABLED&useSSL=false", nil)
	require.NoError(t, err)
	assert.Nil(t, cfg.TLS)
}

func TestAMissingGrantIsReportedAsItself(t *testing.T) {
	database := testbed.DatabaseFor(t)
	closing(t)(OpenMySQL(t.Context(), database.DSN(), nil, Migrate))
	account := database.Name + "@'%'"
	database.DB.MustExec("CREATE USER " + account)
	database.DB.MustExec("GRANT SELECT ON coupons TO " + account)

	for _, mode := range []Mode{Existing, Migrate} {
		_, err := OpenMySQL(t.Context(), fmt.Sprintf("%[1]s@tcp(%[2]s)/%[1]s", database.Name, database.Server.Addr), nil, mode)
		assert.ErrorContains(t, err, "SELECT command denied")
	}
}

// Only MariaDB sends this error by itself, so the test has the server raise it.
func TestATransactionIsRunAgainAfterError1020(t *testing.T) {
	s := closing(t)(OpenMySQL(t.Context(), testbed.DatabaseFor(t).DSN(), nil, Migrate))
	runs := 0
	require.NoError(t, s.transact(t.Context(), s.changes, func(tx *sqlx.Tx) error {
		runs++
		if runs > 1 {
			return nil
		}
		_, err := tx.ExecContext(t.Context(), "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1020")
		require.ErrorIs(t, err, &mysql.MySQLError{Number: 1020})
		return err
	}))
	assert.Equal(t, 2, runs)
}

// Each of them reads, and then updates the one row of the revision.
func TestManyRecoveriesAtOnceSucceedUnderMariaDBsSnapshotIsolation(t *testing.T) {
	t.Parallel()
	server := testbed.MySQLFor(t, testbed.MySQLOptions{Fast: true, Args: []string{"--loose-innodb-snapshot-isolation=ON"}})
	s := closing(t)(OpenMySQL(t.Context(), server.DatabaseFor(t).DSN(), nil, Migrate))
	var coupons []Coupon
	for range 100 {
		coupons = append(coupons, loaded(t, s, 1))
	}
	var recoveries sync.WaitGroup
	for _, c := range coupons {
		recoveries.Go(func() {
			_, err := s.MarkLoaded(t.Context(), c.ID, c.Epoch, "home")
			assert.NoError(t, err)
		})
	}
	recoveries.Wait()
}

func TestAServerWithoutSkipLockedIsRefusedBeforeAnyMigration(t *testing.T) {
	database := testbed.DatabaseFor(t)
	cfg, err := parseDSN(database.DSN(), nil)
	require.NoError(t, err)
	s := newStore(mysqlDialect)
	defer s.Close()
	s.skipLocked = " SKIP UNHEARD" // as an old server sees it
	require.ErrorContains(t, s.connect(t.Context(), cfg, Migrate), "needs MySQL 8.0")
	var tables []string
	require.NoError(t, database.DB.Select(&tables, "SHOW TABLES"))
	assert.Empty(t, tables)
}
