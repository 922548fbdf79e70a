package bench

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// table prints as Markdown that also lines up in a terminal. Its first row is the heading.
type table struct {
	title string
	rows  [][]string
}

func (t table) print(w io.Writer) {
	if len(t.rows) < 2 {
		return
	}
	widths := make([]int, len(t.rows[0]))
	for _, cells := range t.rows {
		for i, cell := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell), len("--:"))
		}
	}
	rule := []string{strings.Repeat("-", widths[0])}
	for _, width := range widths[1:] {
		rule = append(rule, strings.Repeat("-", width-1)+":")
	}
	fmt.Fprintf(w, "\n### %s\n\n", t.title)
	for _, cells := range slices.Concat(t.rows[:1], [][]string{rule}, t.rows[1:]) {
		fmt.Fprintf(w, "| %-*s |", widths[0], cells[0])
		for i, cell := range cells[1:] {
			fmt.Fprintf(w, " %*s |", widths[i+1], cell)
		}
		fmt.Fprintln(w)
	}
}

// number shows about three digits, or a whole number in full. NaN is blank.
func number(value float64) string {
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return ""
	case math.IsInf(value, 0):
		return "∞"
	case size >= 100 || value == math.Trunc(value):
		return grouped(int64(math.Round(value)))
	case size >= 10:
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', 2, 64)
}

func grouped(n int64) string {
	if n > -1000 && n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), max(n%1000, -n%1000))
}

// byWorkload splits rows, which are in the order of their workloads.
func byWorkload(rows []row) [][]row {
	var groups [][]row
	for i, r := range rows {
		if i == 0 || r.workload.name != rows[i-1].workload.name {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], r)
	}
	return groups
}

// label names a row by its strategy and by whatever was swept in its group.
func (r row) label(group []row) string {
	label := r.strategy.name
	if slices.ContainsFunc(group, func(other row) bool { return other.connections != r.connections }) {
		label += fmt.Sprintf(", %d connections", r.connections)
	}
	if r.pool != 0 && slices.ContainsFunc(group, func(other row) bool { return other.pool != 0 && other.pool != r.pool }) {
		label += fmt.Sprintf(", pool %d", r.pool)
	}
	return label
}

// printRows prints each workload with the columns that apply to it.
func printRows(w io.Writer, rows []row) {
	for _, group := range byWorkload(rows) {
		t := table{title: group[0].workload.name, rows: [][]string{{"strategy"}}}
		for _, r := range group {
			t.rows = append(t.rows, []string{r.label(group)})
		}
		for _, c := range columns {
			if !slices.ContainsFunc(group, func(r row) bool { return !math.IsNaN(r.get(c)) }) {
				continue
			}
			t.rows[0] = append(t.rows[0], string(c))
			for i, r := range group {
				t.rows[i+1] = append(t.rows[i+1], number(r.get(c)))
			}
		}
		t.print(w)
	}
}

func writeCSV(w io.Writer, rows []row) error {
	records := [][]string{{"workload", "strategy", "connections", "pool"}}
	for _, c := range columns {
		records[0] = append(records[0], string(c))
	}
	for _, r := range rows {
		record := []string{r.workload.name, r.strategy.name, strconv.Itoa(r.connections), ""}
		if r.pool != 0 {
			record[3] = strconv.Itoa(r.pool)
		}
		for _, c := range columns {
			record = append(record, strings.ReplaceAll(number(r.get(c)), ",", ""))
		}
		records = append(records, record)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// writeFile does nothing if path is empty.
func writeFile(path string, rows []row, write func(io.Writer, []row) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content, rows); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o644)
}
