//go:build !unix

package conns

import "math"

func descriptorLimit() (int, error) { return math.MaxInt32, nil }
