package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/test/testbed"
)

// failedStart returns why an instance did not start, and fails at once if it did.
func failedStart(t *testing.T, options testbed.CoupondOptions) string {
	t.Helper()
	process, err := testbed.StartCoupond(t.Context(), options)
	if err == nil {
		process.Close()
	}
	require.Error(t, err, "it started")
	return err.Error()
}

func TestADamagedValueIsRefusedByItsCause(t *testing.T) {
	t.Parallel()
	const secret = "never-shown-0123456789"
	tokens := []string{"COUPOND_JWT_SECRET=" + secret, "COUPOND_JWT_ISSUER=i", "COUPOND_JWT_AUDIENCE=a"}
	const notUTF8, newline = "has bytes that are not UTF-8", "ends in a newline"
	for _, c := range []struct{ flag, value, cause string }{
		{"jwt-secret", secret + "\xff\xfe", notUTF8},
		{"jwt-secret", secret + "\n", newline},
		{"jwt-secret", "\ufeff" + secret, "starts with a byte order mark"},
		{"jwt-issuer", secret + "\r", newline},
		{"api-key", secret + "\r\n", newline},
		{"kafka-password", "\xe9" + secret, notUTF8},
	} {
		variable := "COUPOND_" + strings.ToUpper(strings.ReplaceAll(c.flag, "-", "_"))
		for _, options := range []testbed.CoupondOptions{
			{Env: tokens, Args: []string{"--" + c.flag, c.value}},
			{Env: append(slices.Clone(tokens), variable+"="+c.value)},
		} {
			why := failedStart(t, options)
			assert.Contains(t, why, "coupond: --"+c.flag+" "+c.cause)
			assert.NotContains(t, why, secret)
		}
	}
}

func TestEachAudienceThatIsGivenIsAccepted(t *testing.T) {
	t.Parallel()
	const secret = "a-secret-of-thirty-two-bytes-012"
	n := embed(t).serve("--jwt-secret", secret, "--jwt-issuer=i", "--jwt-audience=web", "--jwt-audience=cn=app,o=shop")
	for audience, status := range map[string]int{"web": 200, "cn=app,o=shop": 200, "cn=app": 401, "": 401} {
		claims := jwt.MapClaims{"sub": "bob", "iss": "i", "aud": audience, "exp": time.Now().Add(time.Hour).Unix()}
		token := must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret)))(t)
		assert.Equal(t, status, n.as(token).call(http.MethodGet, "/wallet", "").status, audience)
	}
}

func TestAnEmbeddedStoreBesideMySQLStopsOnlyAClearMistake(t *testing.T) {
	t.Parallel()
	embedded, d := embed(t), deploy(t)
	first := embedded.serve()
	first.stock(1)
	require.NoError(t, first.Stop())
	folder := embedded.flags[1]

	const cause = "holds an embedded store"
	assert.Contains(t, failedStart(t, testbed.CoupondOptions{Args: slices.Concat(d.flags, embedded.flags)}), cause)
	assert.Contains(t, failedStart(t, testbed.CoupondOptions{Args: d.flags, Env: []string{"COUPOND_DATA=" + folder}}), cause)

	for name, flags := range map[string][]string{
		"an empty folder, as in the container image": {"--data", t.TempDir()},
		"the way out that the refusal names":         {"--data", folder, "--data="},
	} {
		require.NoError(t, deployOn(t, d.redis, testbed.DatabaseFor(t)).serve(flags...).Stop(), name)
	}
	inUse := deployOn(t, d.redis, testbed.DatabaseFor(t))
	n := inUse.serve()
	require.NoError(t, n.Stop())
	require.NoError(t, os.Symlink(folder, filepath.Join(n.Dir(), "coupond-data")))
	require.NoError(t, n.Restart(), "the default folder, left from a first try")
	assert.Contains(t, n.Log(), "an embedded store is not read")
	require.NoError(t, inUse.serve(embedded.flags...).Stop(), "a database that is in use")

	moved := run(t, "copy-store", "--data", folder, "--mysql", d.database.DSN())
	require.Zero(t, moved.status, "the refusal must leave the database empty: %s", moved.stderr)
	assert.Equal(t, 1, d.number(t, "SELECT COUNT(*) FROM coupons"))
	assert.NotContains(t, d.serve(embedded.flags...).Log(), "an embedded store")
}

func TestAWriterServesHealthAndMetricsBesideAnInstance(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	n := d.produceOnly()
	n.stock(5).grant(n, users(1, 5))
	start := func(env ...string) *instance {
		args := slices.Concat([]string{"write", "--kafka-brokers", sharedBroker(t).Addr}, d.flags)
		process := testbed.ProcessFor(t, testbed.Command{Path: binary(t), Args: args, Env: env})
		until(t, func() bool { return strings.Contains(process.Log(), `"msg":"writing"`) || !process.Running() })
		url := regexp.MustCompile(`"url":"([^"]+)"`).FindStringSubmatch(process.Log())
		require.NotNil(t, url, process.Log())
		return d.attach(&testbed.Coupond{Process: process, URL: url[1]})
	}

	writer := start("COUPOND_LISTEN="+n.Addr, "COUPOND_API_KEY="+testbed.APIKey).as(testbed.APIKey)
	until(t, func() bool {
		return regexp.MustCompile(`coupond_write_rows_count [1-9]`).MatchString(writer.call(http.MethodGet, "/metrics", "").body)
	})
	assertOK(t, writer.as("").call(http.MethodGet, "/healthz", ""), "alive")
	assert.Equal(t, "UNAUTHENTICATED", writer.as("").call(http.MethodGet, "/metrics", "").code())
	until(t, func() bool {
		return strings.Contains(writer.as("").call(http.MethodGet, "/readyz", "").body, `{"kafka":"up","redis":"up","store":"up"}`)
	})

	port := deadAddr(t)
	keyless := start("COUPOND_WRITE_LISTEN=" + port.Addr).as("")
	assert.Equal(t, "http://"+port.Addr, keyless.URL)
	assertOK(t, keyless.call(http.MethodGet, "/metrics", ""), "coupond_kafka_lag")

	d.redis.Kill()
	until(t, func() bool {
		return strings.Contains(writer.call(http.MethodGet, "/readyz", "").body, `"redis":"down"`)
	})
	assert.NoError(t, writer.Stop())
}
