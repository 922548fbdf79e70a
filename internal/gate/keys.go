package gate

import "strconv"

// clusterTags is how many hash tags the coupons of a Redis Cluster spread over.
// The coupons of one tag share a backlogged set, which lets a script keep the set
// exact, and lets a wallet find pending wins without asking every coupon.
const clusterTags = 128

// keyspace names a deployment's keys:
//
//	coupond:{<deployment>:<tag>}:<coupon ID>:<coupon UID>:state, holders, ledger, tally
//	coupond:{<deployment>:<tag>}:backlogged
type keyspace struct {
	deployment string
	tags       int64
}

func (k keyspace) tagged(tag int64) string {
	return "coupond:{" + k.deployment + ":" + strconv.FormatInt(tag, 10) + "}:"
}

func (k keyspace) coupon(id int64, uid string) string {
	return k.tagged(id%k.tags) + strconv.FormatInt(id, 10) + ":" + uid + ":"
}

func (k keyspace) backlogged(tag int64) string { return k.tagged(tag) + "backlogged" }

func (k keyspace) tally(id int64, uid string) string { return k.coupon(id, uid) + "tally" }

// script returns the KEYS of every script.
func (k keyspace) script(id int64, uid string) []string {
	prefix := k.coupon(id, uid)
	return []string{prefix + "state", prefix + "holders", prefix + "ledger", k.backlogged(id % k.tags)}
}
