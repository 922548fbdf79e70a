package gate

import (
	"cmp"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// eval is one EVALSHA, laid out as lua/main.lua reads it. It carries calls of one script
// for coupons of one hash tag, since starting a script costs Redis as much as a claim does.
type eval struct {
	script *redis.Script
	calls  []*scriptCall
	keys   []string
	args   []any
	cmd    *redis.Cmd
}

// joinCalls puts calls together in evals of up to maxPairs keys and arguments, so that a
// script may make a pair of each. A larger call goes alone.
func (g *Gate) joinCalls(identity string, calls []*scriptCall) (evals []*eval) {
	type kind struct {
		script *redis.Script
		tag    int64
	}
	latest := map[kind]*eval{}
	for _, call := range calls {
		tag := g.keys.tagOf(call.couponID)
		e := latest[kind{call.script, tag}]
		if e == nil || len(e.keys)+len(e.args)+len(call.args) > maxPairs {
			e = &eval{script: call.script, keys: []string{g.keys.backlogged(tag), g.keys.pending(tag)}, args: []any{identity}}
			latest[kind{call.script, tag}], evals = e, append(evals, e)
		}
		e.calls, e.keys = append(e.calls, call), append(e.keys, call.keys[:]...)
		e.args = append(append(e.args, len(call.args)), call.args...)
	}
	return evals
}

// handOut gives each call its result, and returns one of their errors.
func (e *eval) handOut() (failure error) {
	// go-redis copies a connection's error onto the whole pipeline, also onto the
	// commands whose reply did arrive. A reply that was cut short is a nil list.
	value, err := e.cmd.Result()
	results, _ := value.([]any)
	for i, call := range e.calls {
		if len(results) == len(e.calls) {
			call.err = call.readResult(results[i])
		} else {
			call.err = scriptError(cmp.Or(err, fmt.Errorf("%d replies for %d calls", len(results), len(e.calls))))
		}
		failure = cmp.Or(failure, call.err)
	}
	return failure
}
