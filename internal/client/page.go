package client

import (
	"net/url"
	"strconv"
)

// Page is one page of a list. NextCursor is empty on the last.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor"`
}

// Cursor picks a page. The zero value is the first, at the server's default size.
type Cursor struct {
	After string // a Page's NextCursor
	Limit int
}

// Query returns the cursor as the end of a URL.
func (c Cursor) Query() string {
	query := url.Values{}
	if c.After != "" {
		query.Set("cursor", c.After)
	}
	if c.Limit != 0 {
		query.Set("limit", strconv.Itoa(c.Limit))
	}
	if len(query) == 0 {
		return ""
	}
	return "?" + query.Encode()
}
