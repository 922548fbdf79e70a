package testbed

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

//go:embed kafka-pom.xml
var kafkaPOM []byte

const (
	kafkaClusterID = "Y291cG9uZC10ZXN0YmVkIQ"
	// controllerID is the node.id in kafkaRole.
	controllerID = 1
)

// kafkaRole is the part of the configuration that formatting needs too.
const kafkaRole = `process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
log.dirs=data
`

// kafkaHome is a Java with a folder of Kafka's jars and formatted storage.
type kafkaHome struct {
	java executable
	dir  string
}

func (h kafkaHome) classPath() string { return filepath.Join(h.dir, "libs", "*") }
func (h kafkaHome) template() string  { return filepath.Join(h.dir, "data") }

func findKafka(ctx context.Context) (kafkaHome, error) {
	java, err := javaProgram.find(ctx)
	if err != nil {
		return kafkaHome{}, err
	}
	recipe := sha256.Sum256(fmt.Append(nil, kafkaPOM, KafkaUser, KafkaPassword))
	dir, err := cached(ctx, "kafka", fmt.Sprintf("%x", recipe[:8]), func(dir string) error {
		home := kafkaHome{java: java, dir: dir}
		if err := home.download(ctx); err != nil {
			return err
		}
		return home.format(ctx)
	})
	if err != nil {
		return kafkaHome{}, fmt.Errorf("install Kafka, which needs Java 17 or later: %w", err)
	}
	return kafkaHome{java: java, dir: dir}, nil
}

func (h kafkaHome) download(ctx context.Context) error {
	maven, err := mavenProgram.find(ctx)
	if err != nil {
		return err
	}
	announce("Kafka", "Maven Central")
	if err := errors.Join(os.MkdirAll(h.dir, 0o750), os.WriteFile(filepath.Join(h.dir, "pom.xml"), kafkaPOM, 0o600)); err != nil {
		return err
	}
	_, err = maven.run(ctx, h.dir, "--batch-mode", "--quiet",
		"dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=libs")
	return err
}

// format makes the storage that every broker starts from. A static quorum
// keeps addresses out of it, so the ports named here are never opened.
func (h kafkaHome) format(ctx context.Context) error {
	const (
		file   = "format.properties"
		config = kafkaRole + "listeners=PLAINTEXT://127.0.0.1:1,CONTROLLER://127.0.0.1:2\ncontroller.quorum.voters=1@127.0.0.1:2\n"
	)
	if err := os.WriteFile(filepath.Join(h.dir, file), []byte(config), 0o600); err != nil {
		return err
	}
	account := fmt.Sprintf("=[name=%s,password=%s]", KafkaUser, KafkaPassword)
	_, err := h.java.run(ctx, h.dir, "-cp", h.classPath(), "kafka.tools.StorageTool", "format",
		"--config", file, "--cluster-id", kafkaClusterID,
		"--add-scram", "SCRAM-SHA-256"+account, "--add-scram", "SCRAM-SHA-512"+account)
	return err
}

// copyStorage gives a node its own copy of the formatted storage, which spares it
// the start of another JVM.
func (h kafkaHome) copyStorage(dir string, id int) error {
	if err := os.CopyFS(dir, os.DirFS(h.template())); err != nil {
		return err
	}
	identity := fmt.Sprintf("version=1\ncluster.id=%s\nnode.id=%d\n", kafkaClusterID, id)
	return os.WriteFile(filepath.Join(dir, "meta.properties"), []byte(identity), 0o600)
}
