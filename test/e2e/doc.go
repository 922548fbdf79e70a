// Package e2e tests the coupond binary on real servers, through what its users
// have: HTTP, the command line, the SQL tables and the Kafka topic.
//
// Every test that needs a broker has Kafka in its name, so `-skip Kafka` leaves
// them out.
package e2e
