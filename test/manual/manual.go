// Package manual hands a test the command lines of docs/operations.md, so that the
// page and the test of a procedure cannot drift apart.
package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// page is relative to a package in test/, where `go test` runs.
var page = filepath.Join("..", "..", "docs", "operations.md")

// Procedure is the `coupond` lines in the code blocks under one heading, and the shell
// in which an operator types them.
type Procedure struct {
	tb        testing.TB
	lines     []string
	variables map[string]string
}

// Follow starts a procedure. The test fails unless it takes every line.
func Follow(tb testing.TB, heading string) *Procedure {
	tb.Helper()
	text, err := os.ReadFile(page)
	require.NoError(tb, err)
	p := &Procedure{tb: tb, lines: commandsUnder(heading, string(text)), variables: map[string]string{}}
	require.NotEmpty(tb, p.lines, "%s has no commands under %q", page, heading)
	tb.Cleanup(func() {
		if !tb.Failed() {
			assert.Empty(tb, p.lines, "steps of %q that the test did not take", heading)
		}
	})
	return p
}

func commandsUnder(heading, text string) (commands []string) {
	var inSection, inCode bool
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(line, "```"):
			inCode = !inCode
		case !inCode && strings.HasPrefix(line, "#"):
			inSection = strings.TrimLeft(line, "# ") == heading
		case inSection && inCode && strings.HasPrefix(line, "coupond "):
			commands = append(commands, line)
		}
	}
	return commands
}

// Export sets a variable, for the lines that name it and for the environment.
func (p *Procedure) Export(name, value string) { p.variables[name] = value }

// Environ returns the exported variables as NAME=value.
func (p *Procedure) Environ() (environ []string) {
	for name, value := range p.variables {
		environ = append(environ, name+"="+value)
	}
	return environ
}

// Next returns the arguments of the next line, which has to run the given command.
func (p *Procedure) Next(command string) (args []string) {
	p.tb.Helper()
	require.NotEmpty(p.tb, p.lines, "the page has no step left for coupond %s", command)
	line := p.lines[0]
	p.lines = p.lines[1:]
	require.True(p.tb, strings.HasPrefix(line+" ", "coupond "+command+" "), "the page's next step is %q, not coupond %s", line, command)
	for _, word := range strings.Fields(line)[1:] {
		args = append(args, os.Expand(strings.Trim(word, `"`), p.lookUp))
	}
	return args
}

func (p *Procedure) lookUp(name string) string {
	value, ok := p.variables[name]
	require.True(p.tb, ok, "the page uses $%s, which the test has not set", name)
	return value
}
