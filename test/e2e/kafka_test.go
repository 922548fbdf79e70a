package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

func TestKafkaBrokerDies(t *testing.T) {
	t.Parallel()
	broker := testbed.KafkaFor(t, testbed.KafkaOptions{})

	t.Run("a restart in mid-drop loses and doubles nothing", func(t *testing.T) {
		d := deploy(t)
		a, b := d.serve(viaKafka(broker.Addr)...), d.serve(viaKafka(broker.Addr)...)
		c := a.stock(3000)
		c.interrupt(func() { require.NoError(t, broker.Restart()) }, a, b)
		awaitProduced(t, a)
		awaitProduced(t, b)
		c.requireKept(3000)
	})

	t.Run("an outage ends in QUEUE_FULL", func(t *testing.T) {
		n := deploy(t).serve(viaKafka(broker.Addr, "--queue-capacity", "20")...)
		c := n.stock(50)
		broker.Kill()
		fillQueueOf20(t, c, n)

		require.NoError(t, broker.Restart())
		assert.Equal(t, tally{"ALREADY_ISSUED": 20, "ISSUED": 30}, c.insist(users(1, 50), n))
		c.requireKept(50)
	})
}

func TestKafkaWriterKilledBetweenCommitAndOffset(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.produceOnly()
	c, topic := n.stock(2000), d.topic()
	mysql := testbed.ProxyFor(t, d.database.Server.Addr)
	doomed := d.write("--mysql", d.database.DSNVia(mysql.Addr), "--writers", "1")
	topic.awaitMembers(1)
	mysql.OnReplyTo("COMMIT", doomed.Kill)

	c.grant(n, users(1, 2000))
	until(t, func() bool { return !doomed.Running() })
	require.Positive(t, c.rows(t))
	_, committed := topic.offsets(t)
	require.Zero(t, committed, "the offset must come after the rows")

	d.write()
	topic.awaitWritten()
	c.requireKept(2000)
}

func TestKafkaWritersJoinAndLeaveInMidDrop(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.produceOnly()
	c, topic := n.stock(4000), d.topic()
	first := d.write()
	c.interrupt(func() {
		second := d.write()
		topic.awaitMembers(2)
		require.NoError(t, first.Stop())
		d.write()
		require.NoError(t, second.Stop())
	}, n)
	c.requireKept(4000)
	topic.awaitWritten()
	assertNothingSwept(t, n)
}

func TestKafkaGroupRewoundToZeroChangesNothing(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.produceOnly()
	c, topic := n.stock(1000), d.topic()
	writer := d.write()
	c.rush(users(1, 1000), n)
	c.requireKept(1000)
	must(n.api.Redeem(t.Context(), c.ID, "user-1", "order-1"))(t)
	topic.awaitWritten()
	require.NoError(t, writer.Stop())

	topic.rewind()
	d.write()
	topic.awaitWritten()
	c.requireKept(1000)
	assert.Equal(t, "redeemed by order-1", statusOf(must(n.api.Holding(t.Context(), c.ID, "user-1"))(t)))
}

func TestKafkaBacklogIsFinishedByAnInstanceWithAnotherQueue(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	before := d.produceOnly()
	c, topic := before.stock(3000), d.topic()
	c.grant(before, users(1, 2000))
	require.NoError(t, before.Stop())
	require.Zero(t, c.rows(t))
	// Now only the topic has the wins, so the sweeper cannot do the work.
	require.NoError(t, d.redis.Client().FlushAll(t.Context()).Err())

	after := d.serve("--queue", "channel")
	assert.Equal(t, tally{"ALREADY_ISSUED": 100, "ISSUED": 1000, "SOLD_OUT": 100}, c.insist(users(1901, 3100), after))
	c.requireKept(3000)
	topic.awaitWritten()
	eventually(t, func(t *assert.CollectT) { assert.Zero(t, d.number(t, "SELECT COUNT(*) FROM topics")) })
}

func TestKafkaTopicOfLostBrokersHoldsUpRecoveryUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	route := sharedBroker(t).Proxies[0]
	t.Cleanup(func() { assert.NoError(t, route.Heal()) })
	d := deploy(t)
	before := d.serve(viaKafka(route.Addr)...)
	c := smallDrop(t, before)
	inUse := d.run("forget-topic")
	assert.Equal(t, 2, inUse.status)
	assert.Contains(t, inUse.stderr, "restart every instance")
	require.NoError(t, before.Stop())

	route.Sever()
	require.NoError(t, d.redis.Client().FlushAll(t.Context()).Err())
	after := d.serve()
	throughout(recoveryTime, func() { require.Equal(t, "RECOVERING", c.claim(after, "late").Code) })

	forgot := d.run("forget-topic")
	assert.Zero(t, forgot.status, forgot.stderr)
	assert.Contains(t, forgot.stdout, d.topic().name)
	assert.Equal(t, tally{"ALREADY_ISSUED": 20, "PAUSED": 30}, c.insist(users(1, 50), after), "the topic may have had wins that Redis has lost")
	assert.Contains(t, after.hold().Reason, "a Kafka topic")
	assert.Zero(t, d.run("resume").status)
	assert.Equal(t, tally{"ALREADY_ISSUED": 20, "SOLD_OUT": 30}, c.insist(users(1, 50), after))
}

func TestKafkaBrokerIsSharedByTwoDeployments(t *testing.T) {
	t.Parallel()
	flags := viaKafka(sharedBroker(t).Addr)
	staging := deploy(t).serve(flags...)
	production := deploy(t).serve(flags...)
	trial, sale := staging.stock(300), production.stock(500)
	require.Equal(t, trial.ID, sale.ID)

	together(2, 2, func(i int) string {
		[]*coupon{trial, sale}[i].rush(users(100*i, 600), []*instance{staging, production}[i])
		return ""
	})
	trial.requireKept(300)
	sale.requireKept(500)
	assertNothingSwept(t, staging, production)
	for _, n := range []*instance{staging, production} {
		assert.Empty(t, n.d.deadLetters())
	}
}

func TestKafkaWithSASLOverTLS(t *testing.T) {
	t.Parallel()
	broker := sharedBroker(t)
	login := func(mechanism, password string) []string {
		return viaKafka(broker.SASLAddr, "--kafka-ca", broker.CAFile,
			"--kafka-sasl", mechanism, "--kafka-user", testbed.KafkaUser, "--kafka-password", password)
	}
	for _, mechanism := range []string{"scram-sha-256", "scram-sha-512", "plain"} {
		t.Run(mechanism, func(t *testing.T) {
			d := deploy(t)
			n := d.serve(login(mechanism, testbed.KafkaPassword)...)
			smallDrop(t, n)
			assertNothingSwept(t, n)
			assert.NotContains(t, n.Log(), testbed.KafkaPassword)

			line := d.refusal(login(mechanism, "not-the-password")...)
			assert.Regexp(t, `(?i)authentication`, line)
			assert.NotContains(t, line, "not-the-password")
		})
	}
}

func TestKafkaServesEveryKindOfDeployment(t *testing.T) {
	t.Parallel()
	broker := sharedBroker(t).Addr
	t.Run("embedded", func(t *testing.T) { smallDrop(t, embed(t).serve(viaKafka(broker)...)) })
	t.Run("commit durability", func(t *testing.T) {
		n := deploy(t).serve(viaKafka(broker, "--durability=commit")...)
		c := n.stock(100)
		assert.Equal(t, tally{"ISSUED": 100}, c.rush(users(1, 100), n))
		assert.Equal(t, 100, c.rows(t), "the rows come before the answers")
	})
	t.Run("a writer that starts first, with names of its own", func(t *testing.T) {
		d := deploy(t)
		names := []string{"--kafka-topic", d.database.Name + ".wins", "--kafka-group", d.database.Name + " writers"}
		d.write(names...)
		n := d.serve(viaKafka(broker, append(names, "--no-kafka-write")...)...)
		smallDrop(t, n)
		assertNothingSwept(t, n)
	})
}
