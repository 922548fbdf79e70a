package bench

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"coupond/internal/client"
	"coupond/test/bench/baseline"
	"coupond/test/load"
	"coupond/test/testbed"
)

const (
	defaultPool = 16
	// widePool is as many connections as coupond may open.
	widePool     = 64
	defaultLease = 3 * time.Second
)

// operator sets a deployment up for a trial.
type operator interface {
	// create makes count open coupons and returns their IDs.
	create(ctx context.Context, count int, total int64) ([]int64, error)
	// fill makes the first count users holders. Their rows may come later.
	fill(ctx context.Context, coupon int64, users load.Users, count int64) error
}

// deployment is one strategy running on a Redis and a database of its own, so that
// nothing of it is left to weigh on the next.
type deployment struct {
	operator
	strategy strategy
	rig      *Rig
	server   *testbed.Process
	target   load.Target

	// Embedded mode has none of these. The strategy reaches its servers at the two
	// addresses, which may be those of relays.
	redis                *testbed.Redis
	database             *testbed.Database
	redisAddr, mysqlAddr string
	relays               []*testbed.Process

	// Only coupond has these.
	admin    *client.Client
	pprofURL string
	issuer   *issuer // nil unless it takes tokens

	cleanups []func()
}

// tuning is what may differ between two deployments of one strategy.
type tuning struct {
	pool         int
	lease, stall time.Duration
	distance     distance
	// These are for coupond serve.
	args     []string
	embedded bool
	noAOF    bool
	tokens   jwt.SigningMethod // nil for keys alone
}

func (r *Rig) deploy(ctx context.Context, s strategy, t tuning) (_ *deployment, err error) {
	d := &deployment{strategy: s, rig: r}
	defer func() {
		if err != nil {
			d.close()
		}
	}()
	if !t.embedded {
		if err := d.startServers(ctx, t); err != nil {
			return nil, err
		}
	}
	port, err := testbed.ReservePort()
	if err != nil {
		return nil, err
	}
	d.onClose(port.Release)

	start := d.startBaseline
	if s.isCoupond() {
		start = d.startCoupond
	}
	url, err := start(ctx, t, port.Addr)
	if err != nil {
		return nil, err
	}
	d.onClose(d.server.Close)
	d.target, err = load.NewTarget(url, testbed.APIKey)
	return d, err
}

// startServers gives the deployment its database and its Redis.
func (d *deployment) startServers(ctx context.Context, t tuning) (err error) {
	if d.database, err = d.rig.mysql.NewDatabase(ctx); err != nil {
		return err
	}
	d.onClose(func() {
		// Dropping it also drops its dirty pages, which MySQL would flush during the next trial.
		if _, err := d.database.DB.ExecContext(ctx, "DROP DATABASE "+d.database.Name); err != nil && ctx.Err() == nil {
			d.rig.logf("WARNING: the last trial's rows stay behind: %v", err)
		}
		d.database.Close()
	})
	if d.redis, err = testbed.StartRedis(ctx, testbed.RedisOptions{NoFsync: !d.strategy.isCoupond() || t.noAOF}); err != nil {
		return err
	}
	d.onClose(d.redis.Close)
	if d.redisAddr, err = d.reach(ctx, d.redis.Addr, t.distance.redis); err != nil {
		return err
	}
	d.mysqlAddr, err = d.reach(ctx, d.rig.mysql.Addr, t.distance.mysql)
	return err
}

// withCoupon runs measure on a fresh coupond that has one endless coupon.
func (r *Rig) withCoupon(
	ctx context.Context, name string, args []string, measure func(d *deployment, coupon int64) ([]finding, error),
) ([]finding, error) {
	d, err := r.deploy(ctx, strategyNamed(name), tuning{args: args})
	if err != nil {
		return nil, err
	}
	defer d.close()
	coupon, err := d.createOne(ctx, endlessStock)
	if err != nil {
		return nil, err
	}
	return measure(d, coupon)
}

func (d *deployment) startBaseline(ctx context.Context, t tuning, listen string) (url string, err error) {
	seeder := baseline.Seeder{DB: d.database.DB, Redis: d.redis.Client()}
	if err := seeder.Migrate(ctx); err != nil {
		return "", err
	}
	d.operator = baselineOperator{seeder}
	env, err := baseline.Config{
		Name: d.strategy.name, Listen: listen, MySQL: d.database.DSNVia(d.mysqlAddr), Redis: d.redisAddr,
		Pool: cmp.Or(t.pool, defaultPool), Lease: cmp.Or(t.lease, defaultLease), Stall: t.stall,
	}.Env()
	if err != nil {
		return "", err
	}
	url = "http://" + listen
	d.server, err = startSelf(ctx, env, testbed.HTTPReady(url+"/readyz"))
	return url, err
}

func (d *deployment) startCoupond(ctx context.Context, t tuning, pprofListen string) (url string, err error) {
	args := []string{"--queue", d.strategy.queue, "--pprof-listen", pprofListen, "--shutdown-delay", "0s"}
	if !t.embedded {
		args = append(args, "--redis", d.redis.URLVia(d.redisAddr), "--mysql", d.database.DSNVia(d.mysqlAddr))
	}
	if t.tokens != nil {
		if d.issuer, err = d.rig.issuer(t.tokens); err != nil {
			return "", err
		}
		args = append(args, d.issuer.args...)
	}
	if d.strategy.name == coupondKafka {
		if err := d.rig.startKafka(ctx); err != nil {
			return "", err
		}
		args = append(args, "--kafka-brokers", d.rig.kafka.Addr)
	}
	instance, err := testbed.StartCoupond(ctx, testbed.CoupondOptions{
		Binary: d.rig.setup.Coupond, Args: slices.Concat(args, t.args, d.rig.setup.CoupondArg),
	})
	if err != nil {
		return "", err
	}
	d.server, d.pprofURL = instance.Process, "http://"+pprofListen
	d.admin = client.New(instance.URL, testbed.AdminKey)
	d.onClose(d.admin.Close)
	d.operator = coupondOperator{d}
	return instance.URL, nil
}

func (d *deployment) onClose(cleanup func()) { d.cleanups = append(d.cleanups, cleanup) }

func (d *deployment) close() {
	for _, cleanup := range slices.Backward(d.cleanups) {
		cleanup()
	}
}

// createOne makes one open coupon.
func (d *deployment) createOne(ctx context.Context, total int64) (int64, error) {
	ids, err := d.create(ctx, 1, total)
	if err != nil {
		return 0, err
	}
	return ids[0], nil
}

// grant is fill that returns once the rows are stored.
func (d *deployment) grant(ctx context.Context, coupon int64, users load.Users, count int64) error {
	if err := d.fill(ctx, coupon, users, count); err != nil {
		return err
	}
	return d.awaitRows(ctx, coupon, count)
}

// restart replaces the server by one with a fresh heap.
func (d *deployment) restart() error {
	if err := d.server.Stop(); err != nil {
		return err
	}
	d.admin.Close()
	return d.server.Restart()
}

// plan is a closed loop against this deployment.
func (d *deployment) plan(shape load.Shape, connections int, duration time.Duration) load.Plan {
	return load.Plan{Target: d.target, Shape: shape, Connections: connections, Duration: duration}
}
