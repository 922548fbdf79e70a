package metrics_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/metrics"
)

const (
	rulesFile  = "../../deploy/alerts.yaml"
	manualFile = "../../docs/monitoring.md"
)

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(content)
}

// find returns the first group of every match, and wants at least one.
func find(t *testing.T, pattern, text string) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, pattern)
	return found
}

func TestTheManualListsEveryMetricWithItsType(t *testing.T) {
	var listed []string
	for _, row := range find(t, "^\\| `(coupond_\\w+` \\| \\w+)", read(t, manualFile)) {
		listed = append(listed, regexp.MustCompile("` \\|").ReplaceAllString(row, ""))
	}
	assert.ElementsMatch(t, find(t, `^# TYPE (coupond_.*)`, exposition(t, metrics.New(everySource()))), listed)
}

func TestTheManualExplainsEveryAlert(t *testing.T) {
	assert.Equal(t, find(t, `- alert: (\w+)`, read(t, rulesFile)), find(t, `^### (Coupond\w+)`, read(t, manualFile)))
}

func TestRulesAndManualNameOnlyMetricsThatExist(t *testing.T) {
	exported := find(t, `^(?:# TYPE )?(coupond_\w+)`, exposition(t, metrics.New(everySource())))
	for _, file := range []string{rulesFile, manualFile} {
		assert.Subset(t, exported, find(t, `\b(coupond_\w+)`, read(t, file)), file)
	}
}

func TestRulesSelectOnlySeriesThatExist(t *testing.T) {
	series := scrape(t, metrics.New(everySource()))
	selectors := regexp.MustCompile(`(coupond_\w+\{\w+)=~?"([^"]+)"`).FindAllStringSubmatch(read(t, rulesFile), -1)
	require.NotEmpty(t, selectors)
	for _, selector := range selectors {
		for _, value := range find(t, `([^|]+)`, selector[2]) {
			assert.Contains(t, series, selector[1]+`="`+value+`"}`)
		}
	}
}
