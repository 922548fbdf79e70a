package bench

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"time"

	"github.com/redis/go-redis/v9"

	"coupond/test/bench/relay"
	"coupond/test/testbed"
)

// pings is how many round trips through a relay are timed.
const pings = 11

// distance is the round trip to each server. Zero is loopback.
type distance struct{ redis, mysql time.Duration }

var (
	otherZone   = distance{redis: time.Millisecond, mysql: 2 * time.Millisecond}
	otherRegion = distance{mysql: 50 * time.Millisecond}
)

// reach returns the address at which the server at addr is that far away.
func (d *deployment) reach(ctx context.Context, addr string, roundTrip time.Duration) (string, error) {
	if roundTrip == 0 {
		return addr, nil
	}
	port, err := testbed.ReservePort()
	if err != nil {
		return "", err
	}
	d.onClose(port.Release)
	env, err := relay.Config{Listen: port.Addr, Target: addr, RoundTrip: roundTrip}.Env()
	if err != nil {
		return "", err
	}
	process, err := startSelf(ctx, env, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", port.Addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	if err != nil {
		return "", err
	}
	d.onClose(process.Close)
	d.relays = append(d.relays, process)
	return port.Addr, nil
}

// roundTrips returns what a ping of each server really takes, by the way that the strategy uses.
func (d *deployment) roundTrips(ctx context.Context) (figures, error) {
	cache := redis.NewClient(&redis.Options{Addr: d.redisAddr})
	defer cache.Close()
	db, err := sql.Open("mysql", d.database.DSNVia(d.mysqlAddr))
	if err != nil {
		return nil, err
	}
	defer db.Close()
	toRedis, redisErr := medianSeconds(pings, func() error { return cache.Ping(ctx).Err() })
	toMySQL, mysqlErr := medianSeconds(pings, func() error { return db.PingContext(ctx) })
	return figures{colRedisPing: 1000 * toRedis, colMySQLPing: 1000 * toMySQL}, errors.Join(redisErr, mysqlErr)
}
