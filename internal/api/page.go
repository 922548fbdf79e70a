package api

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/gin-gonic/gin"

	"coupond/issuance"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
)

// readQuery refuses a malformed or repeated parameter. gin would silently drop it,
// and a list without its filter or cursor is a wrong answer that looks right.
func readQuery(c *gin.Context) (url.Values, error) {
	query, err := url.ParseQuery(c.Request.URL.RawQuery)
	if err != nil {
		return nil, issuance.Invalid("the query", "must be URL-encoded")
	}
	for name, values := range query {
		if len(values) > 1 {
			return nil, issuance.Invalid(fmt.Sprintf("%.64q", name), "must be given once")
		}
	}
	return query, nil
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

// replyPage answers with the page that the request's limit and cursor ask for.
func replyPage[T, Answer any](
	c *gin.Context, show func(T) Answer,
	list func(context.Context, issuance.Cursor) (issuance.Page[T], error),
) error {
	query, err := readQuery(c)
	if err != nil {
		return err
	}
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
