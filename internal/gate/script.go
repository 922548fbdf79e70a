package gate

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"coupond/issuance"
	"coupond/lua"
)

// script is a Lua script with the structs of its arguments and its reply.
//
// Redis passes both by position. So that Go and Lua cannot disagree on the
// positions, the Lua that gives them names is generated from the fields' lua tags.
// A field is an integer, a bool, a string or a []string. Among arguments, a
// []string must come last.
type script[Args, Reply any] struct{ *redis.Script }

// commonArgs go to every script, ahead of its own. The prelude describes them.
type commonArgs struct {
	CouponID   string `lua:"coupon_id"`
	SeenEpoch  int64  `lua:"seen_epoch"`
	SeenSerial int64  `lua:"seen_serial"`
}

// none is for a script without arguments of its own, or without a reply.
type none struct{}

// sources has the whole text of each script, by name.
var sources = map[string]string{}

// Source returns a script as Redis gets it, by the name of its file in package lua.
// The chaos tests use it to recognise the script's calls.
func Source(name string) string { return sources[name] }

func newScript[Args, Reply any](name string) script[Args, Reply] {
	args := slices.Concat(fieldsOf[commonArgs](), fieldsOf[Args]())
	sources[name] = luaArgs(args) + luaReply(fieldsOf[Reply]()) + readScript("prelude") + readScript("index") +
		"local function run()\n" + readScript(name) + "end\n" + readScript("main")
	return script[Args, Reply]{redis.NewScript(sources[name])}
}

func fieldsOf[T any]() []reflect.StructField { return reflect.VisibleFields(reflect.TypeFor[T]()) }

func readScript(name string) string {
	source, err := lua.Scripts.ReadFile(name + ".lua")
	if err != nil {
		panic(err) // the files are embedded, so only a misspelt name gets here
	}
	return string(source)
}

// luaArgs returns a line such as
//
//	local function read_args(at, last) return {slots = ARGV[at + 4] + 0, users = {unpack(ARGV, at + 5, last)}} end
func luaArgs(fields []reflect.StructField) string {
	forms := map[reflect.Kind]string{
		reflect.Int64: "ARGV[at + %d] + 0", reflect.Bool: "ARGV[at + %d] == '1'",
		reflect.String: "ARGV[at + %d]", reflect.Slice: "{unpack(ARGV, at + %d, last)}",
	}
	var members []string
	for i, field := range fields {
		members = append(members, field.Tag.Get("lua")+" = "+fmt.Sprintf(forms[field.Type.Kind()], i+1))
	}
	return "local function read_args(at, last) return {" + strings.Join(members, ", ") + "} end\n"
}

// luaReply returns a line such as this, by which a field that is left out is zero:
//
//	local function reply(r) return {r.held and 1 or 0, r.holders or 0} end
func luaReply(fields []reflect.StructField) string {
	forms := map[reflect.Kind]string{
		reflect.Int64: "r.%s or 0", reflect.Bool: "r.%s and 1 or 0",
		reflect.String: "r.%s or ''", reflect.Slice: "r.%s or {}",
	}
	var members []string
	for _, field := range fields {
		members = append(members, fmt.Sprintf(forms[field.Type.Kind()], field.Tag.Get("lua")))
	}
	return "local function reply(r) return {" + strings.Join(members, ", ") + "} end\n"
}

// run runs the script for a coupon. Its error has the code
// [issuance.OutcomeUnknown] if the script may have run.
func (s script[Args, Reply]) run(ctx context.Context, g *Gate, c *issuance.Coupon, args Args) (Reply, error) {
	reply := new(Reply)
	if err := s.start(ctx, g, c, args, reply).wait(ctx); err != nil {
		return *new(Reply), err
	}
	return *reply, nil
}

// runOnEach runs the script for several coupons, in one pipeline for each server. It
// returns a reply for each, which is zero where the call failed, and one of the errors.
func (s script[Args, Reply]) runOnEach(ctx context.Context, g *Gate, coupons []*issuance.Coupon, args Args) (_ []Reply, failure error) {
	arriving, calls := make([]Reply, len(coupons)), make([]*scriptCall, len(coupons))
	for i, c := range coupons {
		calls[i] = s.start(ctx, g, c, args, &arriving[i])
	}
	replies := make([]Reply, len(coupons)) // a call that was given up may still write to arriving
	for i, call := range calls {
		if err := call.wait(ctx); err != nil {
			failure = err
		} else {
			replies[i] = arriving[i]
		}
	}
	return replies, failure
}

// start sends the script on its way. The reply may be read only once the call's
// wait has returned nil.
func (s script[Args, Reply]) start(ctx context.Context, g *Gate, c *issuance.Coupon, args Args, reply *Reply) *scriptCall {
	call := s.newCall(g, c, args, reply)
	g.send(ctx, call)
	return call
}

func (s script[Args, Reply]) newCall(g *Gate, c *issuance.Coupon, args Args, reply *Reply) *scriptCall {
	seen := g.furthest(c)
	common := commonArgs{CouponID: number(c.ID), SeenEpoch: seen.epoch, SeenSerial: seen.serial}
	return &scriptCall{
		script: s.Script, couponID: c.ID, keys: g.keys.gate(c.ID, c.UID), reply: reply, done: make(chan struct{}),
		args: appendArgs(appendArgs(make([]any, 0, 8), &common), &args),
	}
}

// appendArgs appends a struct's fields in order, as go-redis takes them.
func appendArgs[Args any](values []any, args *Args) []any {
	fields := reflect.ValueOf(args).Elem()
	for i := range fields.NumField() {
		// go-redis follows pointers, and a pointer is put in an interface without allocating.
		value := fields.Field(i).Addr().Interface()
		list, isList := value.(*[]string)
		if !isList {
			values = append(values, value)
			continue
		}
		values = slices.Grow(values, len(*list))
		for j := range *list {
			values = append(values, &(*list)[j])
		}
	}
	return values
}

// decodeReply fills the fields of the struct that reply points to.
func decodeReply(values []any, reply any) error {
	fields := reflect.ValueOf(reply).Elem()
	if len(values) != fields.NumField() {
		return fmt.Errorf("a reply has %d values, not %d", len(values), fields.NumField())
	}
	for i, value := range values {
		if !decodeField(value, fields.Field(i)) {
			return fmt.Errorf("a reply has a %T for %s", value, fields.Type().Field(i).Tag.Get("lua"))
		}
	}
	return nil
}

func decodeField(value any, field reflect.Value) (ok bool) {
	switch field.Kind() {
	case reflect.Int64:
		n, ok := value.(int64)
		field.SetInt(n)
		return ok
	case reflect.Bool:
		n, ok := value.(int64)
		field.SetBool(n == 1)
		return ok
	case reflect.String:
		text, ok := value.(string)
		field.SetString(text)
		return ok
	default:
		items, ok := value.([]any)
		list := make([]string, len(items))
		for i := 0; ok && i < len(items); i++ {
			list[i], ok = items[i].(string)
		}
		field.Set(reflect.ValueOf(list))
		return ok
	}
}
