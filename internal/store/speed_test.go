package store

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"coupond/issuance"
	"coupond/test/testbed"
)

// BenchmarkAllHoldings is the read behind an export and the reload of a gate.
func BenchmarkAllHoldings(b *testing.B) {
	users := make([]string, 100_000)
	for i := range users {
		users[i] = "user-" + strconv.Itoa(i)
	}
	for name, open := range map[string]func(*testing.B) (*Store, error){
		"sqlite": func(b *testing.B) (*Store, error) { return OpenFolder(b.Context(), b.TempDir(), Migrate) },
		"mysql": func(b *testing.B) (*Store, error) {
			return OpenMySQL(b.Context(), testbed.DatabaseFor(b).DSN(), nil, Migrate)
		},
	} {
		b.Run(name, func(b *testing.B) {
			s, err := open(b)
			require.NoError(b, err)
			defer s.Close()
			c, _, err := s.Create(b.Context(), issuance.Terms{Name: "test", Total: int64(len(users)), Access: issuance.AccessUser})
			require.NoError(b, err)
			written, err := s.Write(b.Context(), []*issuance.Entry{entry(c, 1, users...)})
			require.NoError(b, err)
			require.Len(b, users, written.New)
			b.ReportAllocs()
			for b.Loop() {
				for _, err := range s.AllHoldings(b.Context(), c.ID) {
					require.NoError(b, err)
				}
			}
		})
	}
}
