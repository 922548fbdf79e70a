// Package upgrade checks that today's binary takes over whatever a released one
// has stored, and gives the same answers about it.
//
// testdata has a folder for each release, and in it a folder for each fixture:
//
//	store.sql       the database, as statements that MySQL and MariaDB both load
//	redis.jsonl     Redis, as plain commands that any version loads
//	topic.json      the Kafka topic, with the offsets that its writers had committed
//	data/           embedded mode's folder
//	answers.jsonl   requests, each with the answer that the release gave
//	commands.jsonl  command lines, each with what the release printed
//
// Never edit a fixture. To add those of a release, run its binary:
//
//	go test ./test/upgrade -args -record=/path/to/coupond -release=NAME
package upgrade
