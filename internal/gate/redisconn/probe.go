package redisconn

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// rights are what an account needs, in the form that ACL SETUSER takes.
const rights = "~coupond:* +@all -@dangerous +info"

//go:embed probe.lua
var probeSource string

// passing matches the errors of a server that is able, but not just now. Redis 6
// puts its own words before an error from inside a script.
var passing = regexp.MustCompile(`\b(OOM|MISCONF|NOREPLICAS|READONLY|BUSY|LOADING|MASTERDOWN|CLUSTERDOWN|MOVED|ASK|TRYAGAIN|NOSCRIPT)\b`)

func isPassing(message string) bool { return passing.MatchString(message) }

// probe runs every command of the gate on a key of its own, under a hash tag that
// the server holds, and names those that are refused. It does not mind a server that
// is full, say: an instance must be able to start then, and to write its ledgers.
func probe(ctx context.Context, c *redis.Client, tag string) error {
	script, keys := redis.NewScript(probeSource), []string{"coupond:{" + tag + "}:probe"}
	refusals, err := script.Eval(ctx, c, keys).StringSlice()
	if err == nil {
		err = script.EvalSha(ctx, c, keys).Err()
	}
	switch {
	case err == nil, isPassing(err.Error()):
	case errors.As(err, new(redis.Error)):
		return fmt.Errorf("claims need EVAL and EVALSHA on coupond's keys (%w); an account needs %s", err, rights)
	default:
		return err
	}

	var commands []string
	var cause string
	for pair := range slices.Chunk(refusals, 2) {
		if command, message := pair[0], pair[1]; !isPassing(message) {
			commands, cause = append(commands, command), message
		}
	}
	if len(commands) > 0 {
		return fmt.Errorf("claims need %s, which this Redis refuses (%s); an account needs %s", strings.Join(commands, ", "), cause, rights)
	}
	return nil
}
