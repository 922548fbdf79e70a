package kafka

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parse(t *testing.T, line string) (Config, error) {
	var flags struct {
		Kafka Config `embed:"" prefix:"kafka-"`
	}
	parser, err := kong.New(&flags)
	require.NoError(t, err)
	if _, err := parser.Parse(strings.Fields(line)); err != nil {
		return Config{}, err
	}
	return flags.Kafka, flags.Kafka.Check()
}

func TestNamesCarryTheDeploymentUnlessGiven(t *testing.T) {
	cfg, err := parse(t, "--kafka-brokers kafka_1.shop:9092,[::1]:9093")
	require.NoError(t, err)
	assert.Equal(t, Config{
		Brokers: []string{"kafka_1.shop:9092", "[::1]:9093"}, Partitions: 6,
		Deployment: "d1", Topic: "coupond-d1-issuances", Group: "coupond-d1-writers",
	}, cfg.For("d1"))
	assert.Equal(t, Config{Topic: "t", Group: "g", Deployment: "d1"}, Config{Topic: "t", Group: "g"}.For("d1"))
}

func TestMistakesNameTheirFlag(t *testing.T) {
	notPEM := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(notPEM, []byte("hello"), 0o600))
	const broker = "--kafka-brokers k:9092 "
	for line, flag := range map[string]string{
		"":                        "--kafka-brokers",
		"--kafka-brokers k":       "--kafka-brokers",
		"--kafka-brokers k:99999": "--kafka-brokers",
		"--kafka-brokers :9092":   "--kafka-brokers",
		"--kafka-brokers kafka://me:hunter2@k:9092":            "--kafka-brokers",
		broker + "--kafka-topic a/b":                           "--kafka-topic",
		broker + "--kafka-topic ..":                            "--kafka-topic",
		broker + "--kafka-partitions 0":                        "--kafka-partitions",
		broker + "--kafka-partitions 4294967297":               "--kafka-partitions",
		broker + "--kafka-sasl gssapi":                         "--kafka-sasl",
		broker + "--kafka-user me --kafka-password hunter2":    "--kafka-sasl",
		broker + "--kafka-sasl plain --kafka-password hunter2": "--kafka-user",
		broker + "--kafka-sasl plain --kafka-user me":          "--kafka-password",
		broker + "--kafka-ca " + notPEM:                        "--kafka-ca",
		broker + "--kafka-ca " + notPEM + ".missing":           "--kafka-ca",
	} {
		_, err := parse(t, line)
		require.ErrorContains(t, err, flag, line)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.NotContains(t, err.Error(), "\n")
	}
}
