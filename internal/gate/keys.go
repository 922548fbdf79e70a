package gate

import (
	"strconv"

	"coupond/issuance"
)

// clusterTags is how many hash tags the coupons of a Redis Cluster spread over.
// The coupons of one tag share a backlogged set and an index of pending wins, so that a
// script can keep both exact, and nobody has to ask every coupon.
const clusterTags = 128

// keysFormat is the version of what the keys hold. It is part of the identity under
// which a gate is opened, so a coupond of another format finds every gate closed.
const keysFormat = "2/"

// holdersKey ends the name of a coupon's duplicate set.
const holdersKey = "holders"

// keyspace names a deployment's keys:
//
//	coupond:{<deployment>:<tag>}:<coupon ID>:<coupon UID>:state, holders, ledger, tally
//	coupond:{<deployment>:<tag>}:backlogged, pending
//	coupond:{<deployment>:0}:0:deployment:state
type keyspace struct {
	deployment string
	tags       int64
}

func (k keyspace) tagged(tag int64) string {
	return "coupond:{" + k.deployment + ":" + strconv.FormatInt(tag, 10) + "}:"
}

func (k keyspace) tagOf(id int64) int64 { return id % k.tags }

func (k keyspace) coupon(id int64, uid string) string {
	return k.tagged(k.tagOf(id)) + strconv.FormatInt(id, 10) + ":" + uid + ":"
}

func (k keyspace) backlogged(tag int64) string { return k.tagged(tag) + "backlogged" }

func (k keyspace) pending(tag int64) string { return k.tagged(tag) + "pending" }

func (k keyspace) holders(id int64, uid string) string { return k.coupon(id, uid) + holdersKey }

func (k keyspace) tally(id int64, uid string) string { return k.coupon(id, uid) + "tally" }

// gate returns the keys of one coupon's gate, in the order of lua/main.lua.
func (k keyspace) gate(id int64, uid string) [3]string {
	prefix := k.coupon(id, uid)
	return [3]string{prefix + "state", prefix + holdersKey, prefix + "ledger"}
}

// noCoupon stands in for the coupon of a script that is about a whole hash tag. Its keys
// are no coupon's.
func noCoupon(tag int64) *issuance.Coupon { return &issuance.Coupon{ID: tag, UID: "deployment"} }

// everyTag returns a stand-in coupon for each hash tag.
func (k keyspace) everyTag() []*issuance.Coupon {
	tags := make([]*issuance.Coupon, k.tags)
	for tag := range k.tags {
		tags[tag] = noCoupon(tag)
	}
	return tags
}
