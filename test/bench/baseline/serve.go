package baseline

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"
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

	handler := doNothing
	if s.Name != NoOp {
		decide, err := s.claim(ctx)
		if err != nil {
			return err
		}
		handler = handle(ctx, decide)
	}
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.GET("/readyz", doNothing)
	router.POST("/coupons/:id/issue", handler)
	if s.Name == NoOp {
		router.GET("/wallet", doNothing)
		router.POST("/coupons/:id/redeem", doNothing)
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

var fixedWin = []byte(`{"coupon_id":1,"user_id":"u-0000000000000","serial":1,` +
	`"issued_at":"2027-01-05T01:00:00.407Z","expires_at":"2027-01-12T01:00:00.407Z"}`)

func doNothing(c *gin.Context) { c.Data(http.StatusOK, "application/json", fixedWin) }

// handle passes on a context that is never cancelled: it spares the SQL driver a
// watcher for each call, and a client that hangs up does not undo a win.
func handle(ctx context.Context, decide claim) gin.HandlerFunc {
	return func(c *gin.Context) {
		now := time.Now().UTC().Truncate(time.Millisecond)
		win := &issuance{UserID: c.GetHeader("X-User-Id"), IssuedAt: now, ExpiresAt: now.Add(validity)}
		var err error
		if win.CouponID, err = strconv.ParseInt(c.Param("id"), 10, 64); err != nil || win.UserID == "" {
			err = errInvalid
		} else if err = decide(ctx, win); err == nil {
			c.JSON(http.StatusOK, win)
			return
		}
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			refused = refuse(http.StatusServiceUnavailable, "UNAVAILABLE", err.Error())
		}
		c.Header("Content-Type", "application/problem+json")
		c.JSON(refused.Status, refused)
	}
}
