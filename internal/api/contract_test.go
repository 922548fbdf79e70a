package api_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gin-gonic/gin"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/internal/api"
	"coupond/issuance"
	"coupond/test/apitest"
)

// manual returns the matches of a pattern in docs/api.md.
func manual(t *testing.T, pattern string) [][]string {
	text, err := os.ReadFile("../../docs/api.md")
	require.NoError(t, err)
	matches := regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1)
	require.NotEmpty(t, matches, pattern)
	return matches
}

// documentedCallers maps each route in the manual to its least caller.
func documentedCallers(t *testing.T) map[string]string {
	callers := map[string]string{}
	for _, row := range manual(t, "(?m)^\\| `([A-Z]+ /\\S*)` \\| (\\w+) \\|") {
		callers[row[1]] = row[2]
	}
	return callers
}

func TestRouterDocumentAndManualHaveTheSameRoutes(t *testing.T) {
	document, err := apitest.Document()
	require.NoError(t, err)
	specified := map[string]string{}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			specified[method+" "+path] = operation.Tags[0]
		}
	}
	assert.Equal(t, specified, documentedCallers(t))

	server := start(t, keyed()).server.Config
	served := 0
	for _, route := range server.Handler.(*gin.Engine).Routes() {
		if route.Method != http.MethodHead && route.Path != "/console/*file" && !strings.HasSuffix(route.Path, "/") {
			assert.Contains(t, specified, route.Method+" "+strings.ReplaceAll(route.Path, ":id", "{id}"))
			served++
		}
	}
	assert.Len(t, specified, served)
}

func TestEveryCodeIsInTheDocumentAndTheDecisionTable(t *testing.T) {
	decided := map[issuance.Code]int{}
	for _, row := range manual(t, "(?m)^\\| `([A-Z_]+)` \\| (\\d+) \\| (?:stop|retry|ask again) \\|") {
		decided[issuance.Code(row[1])], _ = strconv.Atoi(row[2])
	}
	assert.Equal(t, api.Statuses(), decided)

	document, err := apitest.Document()
	require.NoError(t, err)
	listed := document.Components.Schemas["Problem"].Value.Properties["code"].Value.Enum
	assert.Len(t, listed, len(decided))
	for code := range decided {
		assert.Contains(t, listed, string(code))
	}

	domain, err := os.ReadFile("../../issuance/code.go")
	require.NoError(t, err)
	declared := regexp.MustCompile(`Code = "(\w+)"`).FindAllStringSubmatch(string(domain), -1)
	require.NotEmpty(t, declared)
	for _, match := range declared {
		if code := issuance.Code(match[1]); code != issuance.Issued {
			assert.Contains(t, decided, code)
		}
	}
}

// jsonNames returns the names that a struct's fields have in JSON.
func jsonNames[T any]() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if !field.Anonymous {
			names = append(names, field.Tag.Get("json"))
		}
	}
	return names
}

func TestEveryTermIsInTheDocumentAndTheManual(t *testing.T) {
	terms := jsonNames[issuance.Terms]()
	document, err := apitest.Document()
	require.NoError(t, err)
	schemas := document.Components.Schemas
	assert.ElementsMatch(t, terms, slices.Collect(maps.Keys(schemas["Terms"].Value.Properties)))
	assert.Subset(t, slices.Collect(maps.Keys(schemas["Coupon"].Value.Properties)), terms)
	assert.ElementsMatch(t, slices.Collect(maps.Keys(schemas["Coupon"].Value.Properties)), slices.Collect(maps.Keys(schemas["Edit"].Value.Properties)))
	assert.Subset(t, schemas["Coupon"].Value.Required, terms)

	table := manual(t, `(?s)\| Field \| Default \| Rule \|(.*?)\n\n`)[0][1]
	for _, term := range terms {
		assert.Contains(t, table, "| `"+term+"` |")
	}
}

func TestEveryFieldOfAnIssuanceIsInTheDocument(t *testing.T) {
	document, err := apitest.Document()
	require.NoError(t, err)
	var documented []string
	for _, part := range document.Components.Schemas["Holding"].Value.AllOf {
		documented = slices.AppendSeq(documented, maps.Keys(part.Value.Properties))
	}
	assert.ElementsMatch(t, jsonNames[issuance.Holding](), documented)
}

func TestTheManualListsTheCSVColumnsInOrder(t *testing.T) {
	table := manual(t, `(?s)\| Column \| Content \|(.*?)\n\n`)[0][1]
	var columns []string
	for _, row := range strings.Split(table, "\n")[2:] {
		columns = append(columns, regexp.MustCompile(`\w+`).FindAllString(strings.Split(row, "|")[1], -1)...)
	}
	assert.Equal(t, api.CSVColumns(), columns)
}

type complaints struct {
	testing.TB
	made []string
}

func (c *complaints) Errorf(format string, args ...any) {
	c.made = append(c.made, fmt.Sprintf(format, args...))
}

type canned struct {
	status            int
	contentType, body string
}

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	header := http.Header{"Content-Type": {c.contentType}}
	return &http.Response{StatusCode: c.status, Header: header, Body: io.NopCloser(strings.NewReader(c.body))}, nil
}

func TestTheValidatorNoticesBrokenAnswers(t *testing.T) {
	const claim, problem = "/coupons/1/issue", "application/problem+json"
	problemWith := func(code string) string { return `{"title":"x","status":1,"detail":"x","code":"` + code + `"}` }
	for name, c := range map[string]struct {
		path   string
		answer canned
		broken bool
	}{
		"sound":                {claim, canned{409, problem, problemWith("SOLD_OUT")}, false},
		"missing field":        {claim, canned{200, "application/json", `{"coupon_id":1}`}, true},
		"unknown status":       {claim, canned{500, problem, problemWith("SOLD_OUT")}, true},
		"code of other status": {claim, canned{404, problem, problemWith("SOLD_OUT")}, true},
		"no issuance":          {claim, canned{409, problem, problemWith("ALREADY_ISSUED")}, true},
		"no Retry-After":       {claim, canned{503, problem, problemWith("QUEUE_FULL")}, true},
		"plain text":           {claim, canned{404, "text/plain", "not found"}, true},
		"unknown route":        {"/nowhere", canned{200, "application/json", "{}"}, true},
	} {
		heard := &complaints{TB: t}
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.path, nil)
		require.NoError(t, err)
		response, err := apitest.Transport(heard, c.answer).RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, c.broken, len(heard.made) > 0, "%s: %v", name, heard.made)
	}
}
