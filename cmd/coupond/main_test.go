package main

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, pages ...string) (text string) {
	for _, page := range pages {
		data, err := os.ReadFile("../../" + page)
		require.NoError(t, err)
		text += string(data)
	}
	return text
}

func TestTheManualAndTheCommandLineAgree(t *testing.T) {
	reference := read(t, "docs/configuration.md", "docs/kafka.md")
	flags, commands := map[string]bool{}, map[string]bool{}
	require.NoError(t, kong.Visit(newParser(&cli{}, io.Discard, io.Discard).Model, func(visited kong.Visitable, next kong.Next) error {
		switch v := visited.(type) {
		case *kong.Flag:
			name := "--" + v.Name
			if v.Tag.Negatable != "" {
				name = "--no-" + v.Name
			}
			flags[name] = true
			assert.True(t, name == "--help" || strings.Contains(reference, "`"+name+"`"), "%s is not documented", name)
		case *kong.Node:
			commands[v.Name] = true
			if v.Leaf() {
				assert.Contains(t, reference, "`coupond "+v.Path()+"`")
			}
		}
		return next(nil)
	}))
	require.Greater(t, len(flags), 30)

	manual := reference + read(t, "docs/api.md", "docs/architecture.md", "docs/guarantees.md", "docs/monitoring.md", "docs/operations.md", "README.md")
	for _, flag := range regexp.MustCompile("[ `](--[a-z][a-z-]+)").FindAllStringSubmatch(strings.ReplaceAll(manual, "compose up --build", ""), -1) {
		assert.True(t, flags[flag[1]], "%s does not exist", flag[1])
	}
	for _, command := range regexp.MustCompile("`coupond ([a-z-]+)").FindAllStringSubmatch(manual, -1) {
		assert.True(t, commands[command[1]], "coupond %s does not exist", command[1])
	}
}

func TestAMisplacedSecretIsNotEchoed(t *testing.T) {
	for args, want := range map[string]string{
		"serve me:secret@tcp(db)/shop":                 "neither a command nor the value of a flag",
		"serve --redis --mysql=me:secret@tcp(db)/shop": "--redis",
		"serve --kafka-password -secret":               "--kafka-password",
		"serve --admin-key --api-key=secret":           "--admin-key",
		"serve --msql=me:secret@tcp(db)/shop":          "--msql",
	} {
		var stderr strings.Builder
		assert.Equal(t, exitTrouble, run(t.Context(), strings.Fields(args), io.Discard, &stderr))
		assert.Contains(t, stderr.String(), want)
		assert.NotContains(t, stderr.String(), "ecret")
	}
}

func TestVersion(t *testing.T) {
	defer func(was string) { version = was }(version)
	version = "v1.2.3"
	var stdout strings.Builder
	assert.Equal(t, exitOK, run(t.Context(), []string{"version"}, &stdout, io.Discard))
	assert.Regexp(t, `^coupond v1\.2\.3 go1\.`, stdout.String())
}
