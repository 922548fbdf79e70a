package upgrade

import "testing"

func TestLedgerOfAKilledInstanceIsTakenOver(t *testing.T) {
	forEachRelease(t, "ledger", recordLedger, func(t *testing.T, f fixture) {
		t.Run("on the same Redis", func(t *testing.T) {
			t.Parallel()
			d := onServers(t, today(t))
			d.loadStore(f)
			d.loadRedis(f)
			d.adoptRedisIdentity()
			n := d.serve()
			n.requireEarlyAnswers(f)
			n.requireTakenOver(f)
		})
		t.Run("on a restarted Redis", func(t *testing.T) {
			t.Parallel()
			d := onServers(t, today(t))
			d.loadStore(f)
			d.loadRedis(f)
			n := d.serve()
			n.requireEarlyAnswers(f)
			n.requireTakenOver(f)
		})
	})
}

func TestKafkaBacklogIsTakenOver(t *testing.T) {
	forEachRelease(t, "kafka", recordKafka, func(t *testing.T, f fixture) {
		t.Run("on the same Redis and queue", func(t *testing.T) {
			d := onServers(t, today(t))
			d.loadTopic(f)
			d.loadStore(f)
			d.loadRedis(f)
			d.adoptRedisIdentity()
			n := d.serve(d.viaKafka()...)
			n.requireEarlyAnswers(f)
			n.requireTakenOver(f)
		})
		// With Redis empty, only the topic has the wins. With no Kafka flags, only
		// the store says where the topic is.
		t.Run("on an empty Redis and another queue", func(t *testing.T) {
			d := onServers(t, today(t))
			d.loadTopic(f)
			d.loadStore(f)
			d.serve().requireTakenOver(f)
		})
	})
}

func TestDataFolderIsTakenOver(t *testing.T) {
	forEachRelease(t, "embedded", recordEmbedded, func(t *testing.T, f fixture) {
		d := embedded(t, today(t))
		d.loadFolder(f)
		d.serve().requireTakenOver(f)
	})
}

// The editor was killed after it had lowered the gate's total, and before the store's.
func TestHalfLoweredTotalStrandsNoStock(t *testing.T) {
	forEachRelease(t, "lowering", recordLowering, func(t *testing.T, f fixture) {
		d := onServers(t, today(t))
		d.loadStore(f)
		d.loadRedis(f)
		d.adoptRedisIdentity()
		n := d.serve()
		n.requireAnswers(readLines[exchange](t, f.file(answersFile)))
		n.requireSellsOut(coupon{Key: loweredKey, Total: loweredTotal, Remaining: loweredTotal - loweredIssued})
	})
}
