package testbed

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/alicebob/miniredis/v2/proto"
	"github.com/redis/go-redis/v9"
)

// ManagedOptions are the ways in which a hosted Redis falls short of a plain one.
type ManagedOptions struct {
	// Without names, in upper case, the commands that it does not know.
	Without []string
	// WithoutInScripts names those that only scripts may not call.
	WithoutInScripts []string
	// MaxArgs, unless zero, is the most arguments of a call, inside a script too.
	MaxArgs int
	// NoExclusiveRanges has a script's XRANGE refuse "(", as Redis 6.0 does.
	NoExclusiveRanges bool
	// Info replaces fields of INFO, and "" removes one. Scripts still see the server's own.
	Info map[string]string
}

// scriptGuard goes before every script, to hold its calls to the options.
const scriptGuard = `local real, without, max_args, no_exclusive_ranges = redis, %q, %d, %t
local function guard(call, fail)
  return function(name, ...)
    if string.find(without, ' ' .. name .. ' ', 1, true) then return fail('ERR Unknown Redis command called from script') end
    if max_args > 0 and select('#', ...) > max_args then return fail('ERR too many arguments') end
    if no_exclusive_ranges and name == 'XRANGE' and string.find(table.concat({...}, ' '), ' (', 1, true) then
      return fail('ERR Invalid stream ID specified as stream command argument')
    end
    return call(name, ...)
  end
end
local redis = setmetatable({call = guard(real.call, error), pcall = guard(real.pcall, real.error_reply)}, {__index = real})
`

// ManagedRedis is a proxy that reads Redis's protocol, and makes a real server look
// like a hosted one.
type ManagedRedis struct {
	// URL is the value for coupond's --redis.
	URL string

	options ManagedOptions
	target  string
	port    *Port
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu sync.Mutex
	// scripts are by the hash that their sender knows, which is not that of the guarded text.
	scripts map[string]string
}

// StartManagedRedis puts such a proxy before a server that has no TLS.
func StartManagedRedis(server *Redis, options ManagedOptions) (*ManagedRedis, error) {
	port, err := ReservePort()
	if err != nil {
		return nil, err
	}
	listener, err := port.listen()
	if err != nil {
		port.Release()
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	m := &ManagedRedis{
		URL: server.URLVia(port.Addr), options: options, target: server.Addr, port: port, stop: stop, scripts: map[string]string{},
	}
	m.workers.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	m.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			m.workers.Go(func() { m.serve(ctx, client) })
		}
	})
	return m, nil
}

// Close ends the proxy and its connections.
func (m *ManagedRedis) Close() {
	m.stop()
	m.workers.Wait()
	m.port.Release()
}

// serve passes on one client's commands, one at a time, until either side fails.
func (m *ManagedRedis) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", m.target)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })()

	requests, replies := bufio.NewReader(client), bufio.NewReader(server)
	for {
		request, err := proto.Read(requests)
		if err != nil {
			return
		}
		reply, err := m.answer(request, func(command ...string) (string, error) {
			if err := proto.Write(server, command); err != nil {
				return "", err
			}
			return proto.Read(replies)
		})
		if err != nil {
			return
		}
		if _, err := io.WriteString(client, reply); err != nil {
			return
		}
	}
}

func (m *ManagedRedis) answer(request string, ask func(...string) (string, error)) (reply string, _ error) {
	command, err := proto.ReadStrings(request)
	if err != nil {
		return "", err
	}
	switch name := strings.ToUpper(command[0]); {
	case slices.Contains(m.options.Without, name):
		return proto.Error(fmt.Sprintf("ERR unknown command '%s'", name)), nil
	case m.options.MaxArgs > 0 && len(command)-1 > m.options.MaxArgs:
		return proto.Error("ERR too many arguments"), nil
	case name == "EVAL" || name == "EVALSHA":
		script, known := m.guarded(command[1], name == "EVALSHA")
		if !known {
			return proto.Error("NOSCRIPT No matching script. Please use EVAL."), nil
		}
		return ask(slices.Concat([]string{"EVAL", script}, command[2:])...)
	case name == "INFO":
		if reply, err = ask(command...); err != nil || strings.HasPrefix(reply, "-") {
			return reply, err
		}
		info, err := proto.ReadString(reply)
		return proto.String(m.rewriteInfo(info)), err
	default:
		return ask(command...)
	}
}

// guarded returns a script, which is given by its text or its hash, behind scriptGuard.
func (m *ManagedRedis) guarded(script string, isHash bool) (_ string, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !isHash {
		m.scripts[redis.NewScript(script).Hash()] = script
	} else if script, known = m.scripts[script]; !known {
		return "", false
	}
	without := " " + strings.Join(slices.Concat(m.options.Without, m.options.WithoutInScripts), " ") + " "
	return fmt.Sprintf(scriptGuard, without, m.options.MaxArgs, m.options.NoExclusiveRanges) + script, true
}

func (m *ManagedRedis) rewriteInfo(info string) string {
	var rewritten strings.Builder
	for line := range strings.Lines(info) {
		name, _, _ := strings.Cut(line, ":")
		if value, replaced := m.options.Info[name]; !replaced {
			rewritten.WriteString(line)
		} else if value != "" {
			rewritten.WriteString(name + ":" + value + "\r\n")
		}
	}
	return rewritten.String()
}
