package api

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"coupond/issuance"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
)

// readQuery returns a list's parameters: limit, cursor and the given ones. It refuses
// one that is unknown, malformed or repeated, since a list without its filter or cursor
// is a wrong answer that looks right. Names that start with _ only defeat caches.
func readQuery(c *gin.Context, more ...string) (url.Values, error) {
	query, err := url.ParseQuery(c.Request.URL.RawQuery)
	if err != nil {
		return nil, issuance.Invalid("the query", "must be URL-encoded")
	}
	known := append([]string{"limit", "cursor"}, more...)
	for name, values := range query {
		switch {
		case strings.HasPrefix(name, "_"):
		case !slices.Contains(known, name):
			return nil, issuance.Invalid(fmt.Sprintf("%.64q", name), "is not a parameter of this list; the parameters are "+strings.Join(known, ", "))
		case len(values) > 1:
			return nil, issuance.Invalid(fmt.Sprintf("%.64q", name), "must be given once")
		}
	}
	return query, nil
}

// parseUserFilter returns "" if the query has no user_id. It refuses an empty one, which
// is usually a variable that was not set, and would show every user's rows.
func parseUserFilter(query url.Values) (string, error) {
	user := query.Get("user_id")
	switch {
	case !query.Has("user_id"):
		return "", nil
	case user == "":
		return "", issuance.Invalid("user_id", "must not be empty; leave it out to list every user")
	}
	return user, issuance.CheckID("user_id", user)
}

func parseCursor(query url.Values) (issuance.Cursor, error) {
	at := issuance.Cursor{Limit: defaultPageSize}
	if text := query.Get("limit"); text != "" {
		limit, err := strconv.Atoi(text)
		if err != nil || limit < 1 || limit > maxPageSize {
			return at, issuance.Invalid("limit", fmt.Sprintf("must be a whole number from 1 to %d", maxPageSize))
		}
		at.Limit = limit
	}
	if text := query.Get("cursor"); text != "" {
		// Formatting the position again catches both of the errors that are dropped here.
		digits, _ := base64.RawURLEncoding.DecodeString(text)
		at.After, _ = strconv.ParseInt(string(digits), 10, 64)
		if at.After < 1 || formatCursor(at.After) != text {
			return at, issuance.Invalid("cursor", "must be the next_cursor of an earlier page")
		}
	}
	return at, nil
}

func formatCursor(position int64) string {
	if position == 0 {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(strconv.AppendInt(nil, position, 10))
}

// replyPage answers with the page that the query's limit and cursor ask for.
func replyPage[T, Answer any](
	c *gin.Context, query url.Values, show func(T) Answer,
	list func(context.Context, issuance.Cursor) (issuance.Page[T], error),
) error {
	at, err := parseCursor(query)
	if err != nil {
		return err
	}
	ctx, cancel := readContext(c)
	defer cancel()
	page, err := list(ctx, at)
	if err != nil {
		return err
	}
	answer := pageAnswer[Answer]{Items: make([]Answer, len(page.Items)), NextCursor: issuance.Text(formatCursor(page.Next))}
	for i, item := range page.Items {
		answer.Items[i] = show(item)
	}
	return reply(c, http.StatusOK, answer)
}
