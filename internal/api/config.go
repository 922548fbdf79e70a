package api

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"

	"coupond/internal/api/auth"
)

const minRateLimit = 0.001

// Config says who may call, how often, and how long they may stay.
type Config struct {
	auth.Config `embed:""`
	RateLimit   float64        `name:"rate-limit" default:"0" help:"Claims a second for one user on this instance, and as many wallet reads; 0 is no limit."`
	CORSOrigins []string       `name:"cors-origins" placeholder:"ORIGIN" help:"Sites whose pages may call the API, such as https://shop.example, or *."`
	IdleTimeout *time.Duration `placeholder:"620s" help:"How long a connection may wait for its next request. Keep it above the load balancer's."`
}

// Check returns the first thing wrong with c, in one line that holds no secret.
func (c Config) Check() error {
	if err := c.Config.Check(); err != nil {
		return err
	}
	if err := c.checkOrigins(); err != nil {
		return err
	}
	if c.IdleTimeout != nil && *c.IdleTimeout <= 0 {
		return errors.New("--idle-timeout must be positive")
	}
	if c.RateLimit != 0 && !(c.RateLimit >= minRateLimit && c.RateLimit <= math.MaxInt32) {
		return fmt.Errorf("--rate-limit must be 0 (no limit) or from %v to %d a second", minRateLimit, math.MaxInt32)
	}
	return nil
}

func (c Config) checkOrigins() error {
	for _, origin := range c.CORSOrigins {
		if origin == "*" {
			if c.Keyless() {
				return errors.New("--cors-origins '*' needs --admin-key, or any web page could act as an operator")
			}
			continue
		}
		u, err := url.Parse(origin)
		if err != nil || u.Host == "" || !strings.EqualFold(origin, u.Scheme+"://"+u.Host) {
			return errors.New("--cors-origins takes * or origins such as https://shop.example, with no path or final slash")
		}
	}
	return nil
}
