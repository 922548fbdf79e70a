package server

import (
	"context"
	"crypto/x509"
	"fmt"
	"os"

	"coupond/internal/gate"
	"coupond/internal/gate/redisconn"
	"coupond/internal/store"
)

// Servers are the gate and the store, connected.
type Servers struct {
	Gate  *gate.Gate
	Store *store.Store

	redis      *redisconn.Client
	durability redisconn.Durability
	// durabilityReason says, for the log, why the level is what it is.
	durabilityReason string
}

// open connects to both servers. Unless gateConfig names a durability, it takes the
// best that the Redis proves.
func open(ctx context.Context, cfg ServersConfig, mode store.Mode, gateConfig gate.Config) (_ *Servers, err error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	s := &Servers{}
	s.redis, err = connectRedis(cfg)
	if err != nil {
		return nil, err
	}
	choice, err := s.redis.Check(ctx, gateConfig.Durability, gateConfig.MinReplicas)
	if err == nil {
		s.Store, err = OpenStore(ctx, cfg, mode)
	}
	if err != nil {
		s.redis.Close()
		return nil, err
	}
	gateConfig.Redis, gateConfig.Deployment = s.redis, s.Store.Deployment
	gateConfig.Durability = choice.Level
	s.Gate = gate.New(gateConfig)
	s.durability, s.durabilityReason = choice.Level, choice.Reason
	return s, nil
}

func connectRedis(cfg ServersConfig) (*redisconn.Client, error) {
	if cfg.embedded() {
		return redisconn.Embed(), nil
	}
	roots, err := readRoots("--redis-ca", cfg.RedisCA)
	if err != nil {
		return nil, err
	}
	redis, err := redisconn.Connect(cfg.Redis, roots)
	if err != nil {
		return nil, fmt.Errorf("--redis %w", err)
	}
	return redis, nil
}

// OpenStore connects to the store alone.
func OpenStore(ctx context.Context, cfg ServersConfig, mode store.Mode) (*store.Store, error) {
	if cfg.embedded() {
		return store.OpenFolder(ctx, cfg.Data, mode)
	}
	roots, err := readRoots("--mysql-ca", cfg.MySQLCA)
	if err != nil {
		return nil, err
	}
	return store.OpenMySQL(ctx, cfg.MySQL, roots, mode)
}

// readRoots returns nil for no file.
func readRoots(flag, file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s: %s holds no PEM certificate", flag, file)
	}
	return roots, nil
}

// Close closes both.
func (s *Servers) Close() {
	s.redis.Close()
	s.Store.Close()
}
