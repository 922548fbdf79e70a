package upgrade

import (
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

const (
	statementEnd = ";\n"
	// brokerMark stands for the broker's address, so that a dump can lead only to the test's own.
	brokerMark = "{{broker}}"
)

var (
	// defaultCollation is added by the server, not by coupond. MariaDB does not know MySQL's.
	defaultCollation = regexp.MustCompile(` COLLATE=\w+`)
	sqlEscapes       = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\n", `\n`)
)

func (d *deployment) saveStore(f fixture) {
	t, db := d.t, d.database.DB
	var tables, statements []string
	require.NoError(t, db.SelectContext(t.Context(), &tables, "SHOW TABLES"))
	for _, table := range tables {
		var create string
		require.NoError(t, db.QueryRowContext(t.Context(), "SHOW CREATE TABLE "+table).Scan(new(string), &create))
		statements = append(statements, defaultCollation.ReplaceAllString(create, ""))
		if rows := d.dumpRows(table); len(rows) > 0 {
			statements = append(statements, fmt.Sprintf("INSERT INTO `%s` VALUES\n%s", table, strings.Join(rows, ",\n")))
		}
	}
	dump := strings.Join(statements, statementEnd) + statementEnd
	if d.broker != nil {
		dump = strings.ReplaceAll(dump, d.broker.Addr, brokerMark)
	}
	writeFile(t, f.file(storeFile), []byte(dump))
}

// dumpRows returns each row of a table as a list of SQL literals.
func (d *deployment) dumpRows(table string) (dumped []string) {
	t, db := d.t, d.database.DB
	var columns []string
	require.NoError(t, db.SelectContext(t.Context(), &columns, `SELECT column_name FROM information_schema.columns
		WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position`, table))

	values := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns)) // what Scan takes
	for i, column := range columns {
		// The cast keeps a time in the server's own notation.
		columns[i] = fmt.Sprintf("CAST(`%s` AS BINARY)", column)
		targets[i] = &values[i]
	}
	rows, err := db.QueryContext(t.Context(), fmt.Sprintf("SELECT %s FROM `%s`", strings.Join(columns, ", "), table))
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		require.NoError(t, rows.Scan(targets...))
		literals := make([]string, len(values))
		for i, value := range values {
			literals[i] = sqlLiteral(value)
		}
		dumped = append(dumped, "("+strings.Join(literals, ", ")+")")
	}
	require.NoError(t, rows.Err())
	return dumped
}

func sqlLiteral(value sql.NullString) string {
	switch {
	case !value.Valid:
		return "NULL"
	case !utf8.ValidString(value.String):
		return fmt.Sprintf("X'%x'", value.String)
	default:
		return "'" + sqlEscapes.Replace(value.String) + "'"
	}
}

// loadStore comes after loadTopic, if the fixture has a topic.
func (d *deployment) loadStore(f fixture) {
	t := d.t
	dump := string(readFile(t, f.file(storeFile)))
	if strings.Contains(dump, brokerMark) {
		require.NotNil(t, d.broker, "the dump needs a broker")
		dump = strings.ReplaceAll(dump, brokerMark, d.broker.Addr)
	}
	for statement := range strings.SplitSeq(strings.TrimSuffix(dump, statementEnd), statementEnd) {
		_, err := d.database.DB.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
}
