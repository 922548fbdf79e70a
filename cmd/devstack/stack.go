package main

import (
	"context"
	"fmt"
	"slices"

	"coupond/test/testbed"
)

// stack is one coupond with durable servers of its own.
type stack struct {
	redis    *testbed.Redis
	database *testbed.Database
	kafka    *testbed.Kafka // nil unless the queue is kafka
	coupond  *testbed.Coupond

	closers []func()
}

// start leaves whatever it managed to start for close to end.
func (s *stack) start(ctx context.Context, backend queue, options testbed.CoupondOptions) error {
	fmt.Println("Starting the servers and building coupond...")
	var err error
	if s.redis, err = testbed.StartRedis(ctx, testbed.RedisOptions{}); err != nil {
		return err
	}
	s.closers = append(s.closers, s.redis.Close)

	mysql, err := testbed.StartMySQL(ctx, testbed.MySQLOptions{})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, mysql.Close)
	if s.database, err = mysql.NewDatabase(ctx); err != nil {
		return err
	}
	s.closers = append(s.closers, s.database.Close)

	args := []string{"--redis", s.redis.URL(), "--mysql", s.database.DSN(), "--queue", string(backend), "--shutdown-delay", "0s"}
	if backend == "kafka" {
		if s.kafka, err = testbed.StartKafka(ctx, testbed.KafkaOptions{}); err != nil {
			return err
		}
		s.closers = append(s.closers, s.kafka.Close)
		args = append(args, "--kafka-brokers", s.kafka.Addr)
	}

	options.Args = append(args, options.Args...)
	if s.coupond, err = testbed.StartCoupond(ctx, options); err != nil {
		return err
	}
	s.closers = append(s.closers, s.coupond.Close)
	return nil
}

func (s *stack) close() {
	for _, closeServer := range slices.Backward(s.closers) {
		closeServer()
	}
}

func (s *stack) describe() {
	row := func(name, value string) { fmt.Printf("  %-10s %s\n", name, value) }
	fmt.Println("Ready. Ctrl-C stops everything and deletes the data.")
	row("coupond", s.coupond.URL)
	row("console", s.coupond.URL+"/console")
	row("admin key", testbed.AdminKey)
	row("API key", testbed.APIKey)
	row("Redis", s.redis.URL())
	row("MySQL", s.database.DSN())
	if s.kafka != nil {
		row("Kafka", s.kafka.Addr)
	}
}
