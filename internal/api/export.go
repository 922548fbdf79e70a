package api

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gin-gonic/gin"

	"coupond/issuance"
)

var csvColumns = []string{"coupon_id", "serial", "user_id", "issued_at", "expires_at", "status", "order_id", "redeemed_at"}

// export streams the coupon's issuances: one user's, or all for "". The 200 is not sent
// before the first chunk is read, so that an early failure can still be answered with a refusal.
func (s *server) export(c *gin.Context, coupon *issuance.Coupon, user string) error {
	var out *csv.Writer
	emit := func(chunk []issuance.Holding) error {
		renewWriteDeadline(c)
		if out == nil {
			out = startCSV(c, coupon)
		}
		for i := range chunk {
			if err := out.Write(csvRow(&chunk[i])); err != nil {
				return err
			}
		}
		out.Flush()
		return out.Error()
	}
	err := s.emitIssuances(c, coupon, user, emit)
	if err == nil {
		err = emit(nil) // a coupon without issuances still has its columns
	}
	if err != nil && out != nil {
		// Abort the connection, or the client would take half a file for the whole.
		s.logFailure(c, err)
		panic(http.ErrAbortHandler)
	}
	renewWriteDeadline(c)
	return err
}

func (s *server) emitIssuances(c *gin.Context, coupon *issuance.Coupon, user string, emit func([]issuance.Holding) error) error {
	if user == "" {
		return s.Wallets.Export(c.Request.Context(), coupon, emit)
	}
	ctx, cancel := readContext(c)
	defer cancel()
	held, err := s.issuancesOf(ctx, coupon, user, 0)
	if err != nil {
		return err
	}
	return emit(held)
}

func startCSV(c *gin.Context, coupon *issuance.Coupon) *csv.Writer {
	header := c.Writer.Header()
	header["Content-Type"], header["Cache-Control"] = csvType, noStore
	header.Set("Content-Disposition", fmt.Sprintf(`attachment; filename="coupon-%d-issuances.csv"`, coupon.ID))
	// Send the headers now: clients silently repeat a GET that is aborted before them.
	c.Writer.Flush()
	out := csv.NewWriter(c.Writer)
	_ = out.Write(csvColumns) // the writer keeps its error for the flush
	return out
}

func csvRow(h *issuance.Holding) []string {
	return []string{
		strconv.FormatInt(h.CouponID, 10), strconv.FormatInt(h.Serial, 10), spreadsheetText(h.UserID),
		h.IssuedAt.String(), h.ExpiresAt.String(), string(h.Status), spreadsheetText(string(h.OrderID)), h.RedeemedAt.String(),
	}
}

// spreadsheetText puts an apostrophe before text that a spreadsheet would run as a
// formula. Text that starts with one gets another, so that a program can undo it.
func spreadsheetText(text string) string {
	if first, _ := utf8.DecodeRuneInString(text); strings.ContainsRune("=+-@＝＋－＠'", first) {
		return "'" + text
	}
	return text
}
