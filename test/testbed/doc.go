// Package testbed finds, installs, starts, kills and pauses the real servers
// that coupond talks to. Tests, fault runs, benchmarks and `make run-stack` all
// go through it; coupond itself never links it.
//
// Every server is a child [Process] on a private loopback port with a private
// folder. The Start functions return errors, and their context bounds only the
// start: a server runs until it is closed. The helpers that end in For, such as
// [RedisFor], do the same for one test, and clean up after it.
package testbed
