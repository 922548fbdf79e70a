package api

import (
	"slices"
	"strconv"
	"strings"

	"coupond/issuance"
)

const anyVersion = 0

func etag(c *issuance.Coupon) []string {
	return []string{`"` + strconv.FormatInt(c.Version, 10) + `"`}
}

// versionsToEdit is [parseIfMatch], narrowed to the body's version unless that is 0.
func versionsToEdit(ifMatch []string, inBody int64) ([]int64, error) {
	versions, err := parseIfMatch(ifMatch)
	switch {
	case err != nil || inBody == 0:
		return versions, err
	case versions[0] == anyVersion || slices.Contains(versions, inBody):
		return []int64{inBody}, nil
	}
	return nil, issuance.Refuse(issuance.VersionMismatch, "If-Match and the body name different versions")
}

// parseIfMatch returns the versions that an edit is meant for, newest first.
// W/"3" is accepted, because proxies that compress add the W/.
func parseIfMatch(headers []string) ([]int64, error) {
	const maxVersions = 16
	list := strings.Join(headers, ",")
	if len(headers) == 0 || list == "*" {
		return []int64{anyVersion}, nil
	}
	var versions []int64
	for tag := range strings.SplitSeq(list, ",") {
		tag = strings.TrimPrefix(strings.TrimSpace(tag), "W/")
		quoted := len(tag) >= 2 && tag[0] == '"' && tag[len(tag)-1] == '"'
		if quoted {
			tag = tag[1 : len(tag)-1]
		}
		if (!quoted && !issuance.IsNumber(tag)) || len(versions) == maxVersions {
			return nil, issuance.Invalid("If-Match", `must be a version such as "3", a short list of them, or *`)
		}
		// A well-formed tag that was never a version simply does not match.
		if version, err := strconv.ParseInt(tag, 10, 64); err == nil && version > 0 {
			versions = append(versions, version)
		}
	}
	if len(versions) == 0 {
		return nil, issuance.Refuse(issuance.VersionMismatch, "")
	}
	slices.Sort(versions)
	slices.Reverse(versions)
	return slices.Compact(versions), nil
}
