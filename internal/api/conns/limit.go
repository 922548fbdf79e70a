package conns

import "fmt"

const (
	// reservedDescriptors are kept for Redis, MySQL, Kafka and files. Under a low limit,
	// half of it is.
	reservedDescriptors = 1024
	// defaultLimit bounds memory where descriptors are as good as endless.
	defaultLimit = 20_000
)

// Limit checks the value of --max-connections, and returns the default for 0.
func Limit(asked int) (int, error) {
	descriptors, err := descriptorLimit()
	if err != nil {
		return 0, fmt.Errorf("reading the limit on open files: %w", err)
	}
	most := descriptors - min(reservedDescriptors, descriptors/2)
	switch {
	case asked == 0:
		return min(most, defaultLimit), nil
	case asked < 0 || asked > most:
		return 0, fmt.Errorf("--max-connections must be from 1 to %d, so that clients cannot take the descriptors that Redis and MySQL need; "+
			"for more, raise the limit of %d open files (ulimit -n)", most, descriptors)
	}
	return asked, nil
}
