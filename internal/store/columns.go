package store

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// columns are the names of a table's columns. They are read from the db tags of the
// struct that holds a row, so that the struct is the only list of them.
type columns []string

func columnsOf[Row any]() columns {
	var names columns
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Row]()) {
		if name := field.Tag.Get("db"); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (c columns) without(names ...string) columns {
	return slices.DeleteFunc(slices.Clone(c), func(name string) bool { return slices.Contains(names, name) })
}

// selectFrom returns a SELECT, for the caller to add its conditions to.
func (c columns) selectFrom(table string) string {
	return "SELECT " + strings.Join(c, ", ") + " FROM " + table + " "
}

// insertInto returns an INSERT with sqlx's named parameters.
func (c columns) insertInto(table string) string {
	return "INSERT INTO " + table + " (" + strings.Join(c, ", ") + ") VALUES (:" + strings.Join(c, ", :") + ")"
}

// update returns an UPDATE with sqlx's named parameters.
func (c columns) update(table, where string) string {
	assignments := make([]string, len(c))
	for i, name := range c {
		assignments[i] = name + " = :" + name
	}
	return "UPDATE " + table + " SET " + strings.Join(assignments, ", ") + " WHERE " + where
}

// orUpdate returns the end of an INSERT, by which it sets these columns of a row that exists.
func (c columns) orUpdate(d dialect) string {
	assignments := make([]string, len(c))
	for i, name := range c {
		assignments[i] = name + " = " + fmt.Sprintf(d.inserted, name)
	}
	return d.orUpdate + strings.Join(assignments, ", ")
}
