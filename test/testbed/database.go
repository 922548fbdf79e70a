package testbed

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"
)

// Database is one database on a [MySQL].
type Database struct {
	Name   string
	Server *MySQL
	// DB reads times as UTC. Close closes it.
	DB *sqlx.DB

	// addr and user are what DSN names.
	addr, user string
}

// NewDatabase creates an empty database.
func (m *MySQL) NewDatabase(ctx context.Context) (*Database, error) {
	name := fmt.Sprintf("coupond_%d", m.databases.Add(1))
	if _, err := m.admin.ExecContext(ctx, "CREATE DATABASE "+name); err != nil {
		return nil, fmt.Errorf("create a database: %w", err)
	}
	db, err := m.open(name)
	if err != nil {
		return nil, err
	}
	return &Database{Name: name, Server: m, DB: db, addr: m.Addr, user: MySQLUser}, nil
}

// DSN is the value for coupond's --mysql. It has no parameters, because
// coupond has to set what it needs, TLS included.
func (d *Database) DSN() string { return d.DSNVia(d.addr) }

// DSNVia is DSN with the address of a proxy in place of the server's.
func (d *Database) DSNVia(addr string) string { return driverConfig(addr, d.user, d.Name).FormatDSN() }

// Close closes DB. The data goes when the server does.
func (d *Database) Close() { _ = d.DB.Close() }

func driverConfig(addr, user, database string) *mysql.Config {
	config := mysql.NewConfig()
	config.User, config.Passwd = user, MySQLPassword
	config.Net, config.Addr, config.DBName = "tcp", addr, database
	return config
}

func (m *MySQL) open(database string) (*sqlx.DB, error) {
	config := driverConfig(m.Addr, MySQLUser, database)
	config.ParseTime = true
	config.TLS = m.TLSConfig()
	config.Logger = &mysql.NopLogger{} // Broken connections are the point of many tests.
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sqlx.NewDb(sql.OpenDB(connector), "mysql"), nil
}
