package store

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/jmoiron/sqlx"
	"github.com/jmoiron/sqlx/reflectx"
)

// statement is one SQL statement for [Store.execAll].
type statement struct {
	text string
	args []any
	// scan reads each row of a SELECT, and is nil for any other statement.
	scan func(*sqlx.Rows) error
}

// named returns a statement with sqlx's named parameters. An INSERT may be given a slice of rows.
func named[Values any](text string, values Values) (statement, error) {
	text, args, err := sqlx.Named(text, values)
	return statement{text: text, args: args}, err
}

// appendInsert appends an INSERT with named parameters, unless there are no rows.
func appendInsert[Row any](statements []statement, text string, rows []Row) ([]statement, error) {
	if len(rows) == 0 {
		return statements, nil
	}
	insert, err := named(text, rows)
	return append(statements, insert), err
}

// intoStruct returns a scan that gives visit each row as a struct. It finds the fields once,
// where sqlx's StructScan would for every row.
func intoStruct[Row any](visit func(Row)) func(*sqlx.Rows) error {
	var row Row
	var fields []any
	return func(rows *sqlx.Rows) (err error) {
		if fields == nil {
			if fields, err = fieldsFor(rows, reflect.ValueOf(&row).Elem()); err != nil {
				return err
			}
		}
		if err = rows.Scan(fields...); err == nil {
			visit(row)
		}
		return err
	}
}

// fieldsFor returns a pointer to a struct's field for each column, by its db tag.
func fieldsFor(rows *sqlx.Rows, row reflect.Value) ([]any, error) {
	names, err := rows.Columns()
	fields := make([]any, len(names))
	for i, path := range rows.Mapper.TraversalsByName(row.Type(), names) {
		if len(path) == 0 {
			return nil, fmt.Errorf("%s has no field for the column %s", row.Type(), names[i])
		}
		fields[i] = reflectx.FieldByIndexes(row, path).Addr().Interface()
	}
	return fields, err
}

// execAll runs statements in order, and stops at the first that fails. On MySQL they all
// travel in one round trip.
func (s *Store) execAll(ctx context.Context, db sqlx.ExtContext, statements ...statement) error {
	if s.joinsStatements && len(statements) > 0 {
		return execJoined(ctx, db, statements...)
	}
	for _, one := range statements {
		if err := execJoined(ctx, db, one); err != nil {
			return err
		}
	}
	return nil
}

func execJoined(ctx context.Context, db sqlx.ExtContext, statements ...statement) error {
	var texts []string
	var args []any
	var scans []func(*sqlx.Rows) error
	for _, one := range statements {
		texts, args = append(texts, one.text), append(args, one.args...)
		if one.scan != nil {
			scans = append(scans, one.scan)
		}
	}
	text := strings.Join(texts, "; ")
	if len(scans) == 0 {
		_, err := db.ExecContext(ctx, text, args...)
		return err
	}
	rows, err := db.QueryxContext(ctx, text, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for _, scan := range scans {
		for rows.Next() {
			if err := scan(rows); err != nil {
				return err
			}
		}
		// The driver passes over the results of statements that are no SELECT.
		if rows.Err() != nil || !rows.NextResultSet() {
			break
		}
	}
	return errors.Join(rows.Err(), rows.Close())
}
