package store

import (
	"crypto/x509"
	"errors"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// parseDSN reads the user's settings, and overrides those that correctness rests on.
func parseDSN(dsn string, roots *x509.CertPool) (*mysql.Config, error) {
	var login *url.Userinfo
	if strings.HasPrefix(dsn, "mysql://") {
		u, err := url.Parse(dsn)
		if err != nil || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
			return nil, errors.New("is not a URL; percent-encode any of /?#@% in its password")
		}
		login, dsn = u.User, "tcp("+u.Host+")/"+strings.TrimPrefix(u.EscapedPath(), "/")+"?"+u.RawQuery
	}
	if err := checkParams(dsn); err != nil {
		return nil, err
	}
	cfg, err := mysql.ParseDSN(dsn)
	if err != nil || cfg.DBName == "" || cfg.Net != "unix" && !strings.HasPrefix(cfg.Net, "tcp") {
		return nil, errors.New("must be user:password@tcp(host:3306)/database or mysql://user:password@host:3306/database, with parameters of go-sql-driver/mysql")
	}
	if login != nil {
		cfg.User = login.Username()
		cfg.Passwd, _ = login.Password()
	}
	if err := setTLS(cfg, roots); err != nil {
		return nil, err
	}
	cfg.ParseTime, cfg.Loc = true, time.UTC
	cfg.InterpolateParams = true // one round trip a statement, not three
	cfg.MultiStatements = true   // for onlyOnPrimary and execAll
	cfg.RejectReadOnly = true    // a write that reaches a former primary drops its connection
	cfg.ClientFoundRows = false  // or an update would count rows that it did not change
	cfg.ColumnsWithAlias = false
	cfg.CheckConnLiveness = true
	cfg.Timeout = dialTimeout
	cfg.ReadTimeout, cfg.WriteTimeout = 0, 0 // set once the migrations are done
	cfg.Logger = &mysql.NopLogger{}          // every failure comes back as an error
	if cfg.Params == nil {
		cfg.Params = map[string]string{}
	}
	maps.Copy(cfg.Params, map[string]string{"time_zone": "'+00:00'", "sql_mode": "'STRICT_ALL_TABLES'", "autocommit": "1"})
	return cfg, cfg.Apply(mysql.Charset("utf8mb4", "utf8mb4_general_ci"))
}

// checkParams refuses what the driver would not: it passes over a parameter that has no
// value, and panics at "strict".
func checkParams(dsn string) error {
	_, params, _ := strings.Cut(dsn[strings.LastIndex(dsn, "/")+1:], "?")
	for param := range strings.SplitSeq(params, "&") {
		name, _, hasValue := strings.Cut(param, "=")
		switch {
		case name == "strict":
			return errors.New("has the parameter strict, which the driver has dropped; coupond sets a strict SQL mode itself")
		case !hasValue && aboutTLS.MatchString(plain(name)):
			return errors.New("has a parameter about TLS with no value; for TLS, write ssl-mode=REQUIRED")
		}
	}
	return nil
}
