package baseline

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"

	"coupond/internal/api"
)

const (
	configVariable = "COUPONBENCH_BASELINE"
	// go-redis's ten connections a core would keep most requests waiting for one.
	redisPool = 128
	// With a heap this small, the default would spend much of the time collecting.
	gcPercent = 400
)

// Env returns the environment variable that turns a run of this same program
// into the baseline's server. See ServeIfAsked.
func (c Config) Env() (string, error) {
	encoded, err := json.Marshal(c)
	return configVariable + "=" + string(encoded), err
}

// ServeIfAsked returns at once, unless the process was started with Config.Env:
// then it serves that baseline until it is killed. Call it first in main.
func ServeIfAsked() {
	encoded, asked := os.LookupEnv(configVariable)
	if !asked {
		return
	}
	s := &server{}
	err := json.Unmarshal([]byte(encoded), &s.Config)
	if err == nil {
		err = s.serve(context.Background())
	}
	fmt.Fprintln(os.Stderr, "baseline:", err)
	os.Exit(1)
}

func (s *server) serve(ctx context.Context) (err error) {
	debug.SetGCPercent(gcPercent)
	if s.db, err = s.openPool(); err != nil {
		return err
	}
	// Writers wait on the coupon's row lock, and would starve requests in one pool.
	if s.writerDB, err = s.openPool(); err != nil {
		return err
	}
	s.redis = redis.NewClient(&redis.Options{Addr: s.Redis, PoolSize: redisPool})

	router, err := s.router(ctx)
	if err != nil {
		return err
	}
	httpServer := api.NewHTTPServer(router, slog.Default())
	httpServer.Addr = s.Listen
	return httpServer.ListenAndServe()
}

func (s *server) openPool() (*sql.DB, error) {
	config, err := mysql.ParseDSN(s.MySQL)
	if err != nil {
		return nil, err
	}
	config.ParseTime, config.InterpolateParams = true, true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(s.Pool)
	db.SetMaxIdleConns(s.Pool)
	return db, nil
}
