package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"coupond/internal/client"
	"coupond/test/testbed"
)

func TestInstancesMigrateAFreshDatabaseTogether(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	instances := make([]*instance, 5)
	var starts errgroup.Group
	for i := range instances {
		starts.Go(func() error {
			process, err := testbed.StartCoupond(t.Context(), testbed.CoupondOptions{Args: d.flags})
			if err == nil {
				t.Cleanup(process.Close)
				instances[i] = d.attach(process)
			}
			return err
		})
	}
	require.NoError(t, starts.Wait())

	c := instances[0].stock(50)
	assert.Equal(t, tally{"ISSUED": 50, "SOLD_OUT": 50}, c.rush(users(1, 100), instances...))
	c.requireKept(50)
}

func TestDataFolderServesOneProcessAtATime(t *testing.T) {
	t.Parallel()
	d := embed(t)
	first := d.serve()
	c := smallDrop(t, first)
	assert.Regexp(t, `--data .*another coupond`, d.refusal())

	first.Kill()
	assert.Equal(t, "SOLD_OUT", c.claim(d.serve(), "late").Code, "a kill leaves no stale lock")
}

func TestEmbeddedModeNeedsNoFlagsAndNoKey(t *testing.T) {
	t.Parallel()
	process := testbed.CoupondFor(t, testbed.CoupondOptions{NoKeys: true})
	n := (&deployment{t: t}).attach(process).as("")
	n.stock(1).win(n, "winner")
	assert.DirExists(t, filepath.Join(process.Dir(), "coupond-data"))

	crossSite := n.send(client.Request{Method: http.MethodGet, Path: "/coupons", Header: http.Header{"Origin": {"https://other.example"}}})
	assert.Equal(t, "FORBIDDEN", crossSite.code())
}

func TestFreshDatabaseOnAnOldRedisStartsFromNothing(t *testing.T) {
	t.Parallel()
	old := deploy(t)
	before := smallDrop(t, old.serve())
	after := smallDrop(t, deployOn(t, old.redis, testbed.DatabaseFor(t)).serve())
	assert.Equal(t, before.ID, after.ID)
}

func TestMistakeGivesOneLineThatNamesItAndNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "s3cret-never-shown"
	d := deployOn(t, testbed.RedisFor(t, testbed.RedisOptions{Password: "right-" + secret}), testbed.DatabaseFor(t))
	dead, mysql := deadAddr(t).Addr, d.database.Server.Addr
	notPEM := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(notPEM, []byte(secret), 0o600))
	silent := testbed.ProxyFor(t, mysql)
	silent.Cut()

	for name, mistake := range map[string]struct {
		flags []string
		names string
	}{
		"unknown flag":          {[]string{"--redis-password=" + secret}, "--redis-password"},
		"value without a flag":  {[]string{"shop:" + secret + "@tcp(" + dead + ")/shop"}, "--help"},
		"unknown queue":         {[]string{"--queue", "rabbit"}, "--queue"},
		"unknown durability":    {[]string{"--durability", "disk"}, "--durability"},
		"no capacity":           {[]string{"--queue-capacity", "0"}, "--queue-capacity"},
		"no writers":            {[]string{"--writers", "0"}, "--writers"},
		"duration without unit": {[]string{"--shutdown-delay", "5"}, "--shutdown-delay"},
		"listen without port":   {[]string{"--listen", "127.0.0.1"}, "--listen"},
		"listen in use":         {[]string{"--listen", d.redis.Addr}, "--listen"},
		"short key":             {[]string{"--api-key", secret[:6]}, "--api-key"},
		"secret without issuer": {[]string{"--jwt-secret", secret}, "--jwt-issuer"},
		"key set unreachable":   {[]string{"--jwks-url", "http://shop:" + secret + "@" + dead + "/keys", "--jwt-issuer=i", "--jwt-audience=a"}, "--jwks-url"},
		"redis alone":           {[]string{"--mysql="}, "--redis and --mysql"},
		"redis scheme":          {[]string{"--redis", "http://:" + secret + "@" + dead}, "--redis"},
		"redis without scheme":  {[]string{"--redis", dead}, "redis://"},
		"redis URL escape":      {[]string{"--redis", "redis://:" + secret + "%zz@" + dead}, "--redis"},
		"redis unreachable":     {[]string{"--redis", "redis://:" + secret + "@" + dead}, "redis at " + dead},
		"redis silent":          {[]string{"--redis", "redis://:" + secret + "@" + silent.Addr}, "redis at " + silent.Addr},
		"redis password":        {[]string{"--redis", "redis://:" + secret + "@" + d.redis.Addr}, "WRONGPASS"},
		"sentinel unreachable":  {[]string{"--redis", "redis+sentinel://:" + secret + "@" + dead + "/main?sentinel_password=" + secret}, dead},
		"cluster unreachable":   {[]string{"--redis", "redis+cluster://:" + secret + "@" + dead}, dead},
		"redis CA":              {[]string{"--redis-ca", notPEM}, "--redis-ca"},
		"mysql DSN":             {[]string{"--mysql", "shop:" + secret + "@" + dead + "/shop"}, "--mysql"},
		"mysql unreachable":     {[]string{"--mysql", "mysql://shop:" + secret + "@" + dead + "/shop"}, "mysql at " + dead},
		"mysql silent":          {[]string{"--mysql", "mysql://shop:" + secret + "@" + silent.Addr + "/shop"}, "mysql at " + silent.Addr},
		"mysql password":        {[]string{"--mysql", fmt.Sprintf("%s:%s@tcp(%s)/shop", testbed.MySQLUser, secret, mysql)}, "Access denied"},
		"mysql database":        {[]string{"--mysql", d.database.DSN() + "_missing"}, "Unknown database"},
		"brokers missing":       {[]string{"--queue", "kafka"}, "--kafka-brokers"},
		"brokers unreachable":   {viaKafka(dead, "--kafka-sasl=plain", "--kafka-user=shop", "--kafka-password", secret), dead},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			line := refusal(t, slices.Concat(d.flags, mistake.flags)...)
			assert.Contains(t, line, mistake.names)
			assert.NotContains(t, line, secret[:6])
			assert.NotContains(t, line, testbed.MySQLPassword)
		})
	}
}

func TestInspectingCommandsMakeNoStore(t *testing.T) {
	t.Parallel()
	folder, d := filepath.Join(t.TempDir(), "typo"), deploy(t)
	for _, command := range [][]string{{"audit"}, {"dead-letters", "list"}} {
		assert.Equal(t, 2, run(t, append(command, "--data", folder)...).status, command)
		assert.Equal(t, 2, d.run(command...).status, command)
	}
	assert.NoDirExists(t, folder)
	assert.Zero(t, d.number(t, "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE()"))
}

func TestRealServersNeedAnAdminKey(t *testing.T) {
	t.Parallel()
	got := deploy(t).run("serve", "--listen", "127.0.0.1:0")
	assert.Equal(t, 2, got.status)
	assert.Contains(t, got.stderr, "--admin-key is required")
}

func TestEnvironmentStandsInForFlags(t *testing.T) {
	t.Parallel()
	const oldKey, newKey = "the-old-admin-key-1", "the-new-admin-key-2"
	d := deploy(t)
	n := d.attach(testbed.CoupondFor(t, testbed.CoupondOptions{
		NoKeys: true,
		Args:   []string{"--queue", "pool"},
		Env: []string{
			"COUPOND_REDIS=" + d.redis.URL(),
			fmt.Sprintf("COUPOND_MYSQL=mysql://%s:%s@%s/%s", testbed.MySQLUser, testbed.MySQLPassword, d.database.Server.Addr, d.database.Name),
			"COUPOND_ADMIN_KEY=" + oldKey + "," + newKey,
			"COUPOND_QUEUE=channel", "COUPOND_QUEUE_CAPACITY=777", "COUPOND_DURABILITY=commit", "COUPOND_SHUTDOWN_DELAY=10ms",
		},
	}))
	assert.Equal(t, "UNAUTHENTICATED", n.call(http.MethodGet, "/coupons", "").code())
	smallDrop(t, n.as(oldKey))
	assert.EqualValues(t, 777, n.as(newKey).metric("coupond_queue_capacity"))

	require.NoError(t, n.Stop())
	for _, setting := range []string{`"queue":"pool"`, `"durability":"commit"`, `"delay":"10ms"`} {
		assert.Contains(t, n.Log(), setting)
	}
	for _, secret := range []string{oldKey, newKey, testbed.MySQLPassword} {
		assert.NotContains(t, n.Log(), secret)
	}
}

func TestTablesHoldUTCWhateverTheZonesAround(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.attach(testbed.CoupondFor(t, testbed.CoupondOptions{
		Args: slices.Concat(d.flags, []string{"--mysql", d.database.DSN() + "?loc=Local&time_zone=%27-08%3A00%27&clientFoundRows=true"}),
		Env:  []string{"TZ=Asia/Seoul"},
	}))
	c := n.create(client.Terms{TotalQuantity: 1, ValidityDays: 36_500})
	won := c.win(n, "winner")
	c.requireKept(1)
	var issued, expires time.Time
	require.NoError(t, d.db.QueryRowContext(t.Context(), "SELECT issued_at, expires_at FROM issuances").Scan(&issued, &expires))
	assert.Equal(t, won.IssuedAt, issued)
	assert.Equal(t, won.ExpiresAt, expires)
}

func TestRedisAccountNeedsOnlyItsOwnKeys(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	require.NoError(t, d.redis.Client().Do(t.Context(), "ACL", "SETUSER", "shop", "on", ">secret", "~coupond:*", "+@all", "-@dangerous", "+info").Err())
	smallDrop(t, d.serve("--redis", "redis://shop:secret@"+d.redis.Addr+"/3", "--durability=commit"))
	assert.Empty(t, d.keys(t, "*"), "database 0 is left alone")
}

func TestTLSToRedisAndMySQL(t *testing.T) {
	t.Parallel()
	redis := testbed.RedisFor(t, testbed.RedisOptions{TLS: true, Password: "p@ss/word#1"})
	mysql := testbed.MySQLFor(t, testbed.MySQLOptions{Fast: true, TLS: true})
	d := deployOn(t, redis, mysql.DatabaseFor(t))

	assert.Regexp(t, `redis at .*certificate`, d.refusal("--redis-ca", mysql.CAFile, "--mysql-ca", mysql.CAFile))
	assert.Regexp(t, `mysql at .*certificate`, d.refusal("--redis-ca", redis.CAFile, "--mysql-ca", redis.CAFile))
	assert.Contains(t, d.refusal("--redis-ca", redis.CAFile), "mysql at")
	assert.Contains(t, d.refusal("--redis", "redis://"+redis.Addr), "rediss")

	d.flags = append(d.flags, "--redis-ca", redis.CAFile, "--mysql-ca", mysql.CAFile)
	smallDrop(t, d.serve())
	assert.Zero(t, d.run("audit").status)
}
