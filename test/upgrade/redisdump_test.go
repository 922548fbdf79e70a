package upgrade

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"
)

// redisCommand is a command and its arguments.
type redisCommand []string

// readStream returns a stream as XADD commands. It is a script because go-redis
// puts an entry's fields in a map, and the gate reads them by position.
const readStream = `
local commands = {}
for i, entry in ipairs(redis.call('XRANGE', KEYS[1], '-', '+')) do
  commands[i] = cjson.encode({'XADD', KEYS[1], entry[1], unpack(entry[2])})
end
return commands`

func (d *deployment) saveRedis(f fixture) {
	t, client := d.t, d.redis.Client()
	for _, key := range d.keys("*:state") {
		require.Equal(t, d.redisIdentity(), client.HGet(t.Context(), key, "identity").Val(),
			"adoptRedisIdentity must write what this release writes")
	}
	var commands []redisCommand
	for _, key := range d.keys("*") {
		commands = append(commands, d.dumpKey(key)...)
		life, err := client.TTL(t.Context(), key).Result()
		require.NoError(t, err)
		if life > 0 {
			// The life counts from the load, so the key does not lapse as the fixture ages.
			commands = append(commands, redisCommand{"EXPIRE", key, strconv.Itoa(int(life.Seconds()))})
		}
	}
	writeLines(t, f.file(redisFile), commands)
}

func (d *deployment) keys(pattern string) []string {
	keys, err := d.redis.Client().Keys(d.t.Context(), pattern).Result()
	require.NoError(d.t, err)
	require.NotEmpty(d.t, keys, pattern)
	slices.Sort(keys)
	return keys
}

func (d *deployment) dumpKey(key string) []redisCommand {
	t, client := d.t, d.redis.Client()
	switch kind := client.Type(t.Context(), key).Val(); kind {
	case "hash":
		fields, err := client.HGetAll(t.Context(), key).Result()
		require.NoError(t, err)
		set := redisCommand{"HSET", key}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			set = append(set, name, fields[name])
		}
		return []redisCommand{set}
	case "set":
		members, err := client.SMembers(t.Context(), key).Result()
		require.NoError(t, err)
		return []redisCommand{append(redisCommand{"SADD", key}, members...)}
	case "stream":
		return d.dumpStream(key)
	default:
		t.Fatalf("the recorder cannot yet dump %s, which is a %s", key, kind)
		return nil
	}
}

func (d *deployment) dumpStream(key string) []redisCommand {
	t, client := d.t, d.redis.Client()
	entries, err := client.Eval(t.Context(), readStream, []string{key}).StringSlice()
	require.NoError(t, err)
	info, err := client.XInfoStream(t.Context(), key).Result()
	require.NoError(t, err)

	// An empty ledger is not a missing one, so the stream is made even if it has no entries.
	commands := []redisCommand{{"XADD", key, "MAXLEN", "0", "0-1", "empty", ""}}
	for _, entry := range entries {
		commands = append(commands, fromJSON[redisCommand](t, []byte(entry)))
	}
	return append(commands, redisCommand{"XSETID", key, info.LastGeneratedID})
}

// loadRedis leaves the gates as they are after a restart of Redis: their identity is another server's.
func (d *deployment) loadRedis(f fixture) {
	for _, command := range readLines[redisCommand](d.t, f.file(redisFile)) {
		args := make([]any, len(command)) // what Do takes
		for i, arg := range command {
			args[i] = arg
		}
		require.NoError(d.t, d.redis.Client().Do(d.t.Context(), args...).Err(), command)
	}
}

// adoptRedisIdentity makes the loaded gates look as if this Redis had always held
// them, as in a real upgrade. Otherwise a recovery rebuilds them all, and hides
// whether the new binary understands the old ones.
func (d *deployment) adoptRedisIdentity() {
	for _, key := range d.keys("*:state") {
		require.NoError(d.t, d.redis.Client().HSet(d.t.Context(), key, "identity", d.redisIdentity()).Err())
	}
}

func (d *deployment) redisIdentity() string {
	info := d.redis.Client().InfoMap(d.t.Context())
	require.NoError(d.t, info.Err())
	return fmt.Sprintf("%.20s/%.20s", info.Item("Server", "run_id"), info.Item("Replication", "master_replid"))
}
