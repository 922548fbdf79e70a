package redisconn

import (
	"errors"
	"fmt"
	"strings"
)

// noIdentity is the identity of a server whose INFO shows none.
const noIdentity = "/"

var errNoIdentity = errors.New("INFO shows neither run_id nor master_replid, so a restart or a failover could go unnoticed")

// identityOf is shortened, so that the gate's state stays in Redis's compact encoding.
func identityOf(info string) string {
	return fmt.Sprintf("%.20s/%.20s", infoField(info, "run_id"), infoField(info, "master_replid"))
}

// isReplica goes by what INFO affirms, since a proxy may show no role at all.
func isReplica(info string) bool {
	role := infoField(info, "role")
	return role != "" && role != "master"
}

func onlineReplicas(info string) int { return strings.Count(info, "state=online") }

// infoField returns one value from the text of INFO.
func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}
