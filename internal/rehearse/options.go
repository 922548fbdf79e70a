package rehearse

import (
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"
	"unicode"
)

const (
	maxStock       = 1_000_000
	maxUsers       = 10_000_000
	maxRate        = 10_000_000
	maxConnections = 50_000
	maxDuration    = 24 * time.Hour
)

// Options are the arguments of `coupond rehearse`.
type Options struct {
	URL         string        `arg:"" help:"The deployment, such as https://coupons.example.com."`
	AdminKey    []string      `help:"An admin key of the deployment. Of several, the first is used." placeholder:"KEY"`
	Stock       int64         `help:"Total of the throwaway coupon." default:"5000"`
	Users       int64         `help:"Users who claim; they ask again in turn." default:"20000"`
	Rate        int           `help:"Claims a second." default:"5000"`
	Duration    time.Duration `help:"Length of the burst." default:"10s"`
	Connections int           `help:"Connections to send on." default:"256"`
	Wait        time.Duration `help:"How long the rows may take to be stored." default:"1m"`
}

// Claims returns how many claims the burst is to send.
func (o Options) Claims() int64 { return int64(math.Ceil(o.Duration.Seconds() * float64(o.Rate))) }

func (o Options) key() string {
	if len(o.AdminKey) == 0 {
		return ""
	}
	return o.AdminKey[0]
}

// check quotes neither the key nor the URL, which may hold a password.
func (o Options) check() error {
	switch {
	case o.Stock < 1 || o.Stock > maxStock:
		return fmt.Errorf("--stock must be from 1 to %d", maxStock)
	case o.Users < 1 || o.Users > maxUsers:
		return fmt.Errorf("--users must be from 1 to %d", maxUsers)
	case o.Rate < 1 || o.Rate > maxRate:
		return fmt.Errorf("--rate must be from 1 to %d", maxRate)
	case o.Wait < 0:
		return errors.New("--wait must not be negative")
	case !isBaseURL(o.URL):
		return errors.New("the URL must look like https://host[:port][/prefix]")
	case strings.ContainsFunc(o.key(), unicode.IsControl):
		return errors.New("the key contains a line break or another control character")
	case o.Connections < 1 || o.Connections > maxConnections:
		return fmt.Errorf("connections must be from 1 to %d, not %d", maxConnections, o.Connections)
	case o.Duration <= 0 || o.Duration > maxDuration:
		return fmt.Errorf("the duration must be above 0 and at most %s, not %s", maxDuration, o.Duration)
	}
	return nil
}

func isBaseURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, "?#") {
		return false
	}
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil
}
