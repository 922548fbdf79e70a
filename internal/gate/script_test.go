package gate

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"coupond/lua"
)

// namesIn returns what the pattern's group matches in text, sorted and once each.
func namesIn(text, pattern string) (names []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Lua reads a misspelt name as nil, without an error.
func TestEachScriptUsesTheNamesThatItsStructsDeclare(t *testing.T) {
	files, err := fs.Glob(lua.Scripts, "*.lua")
	require.NoError(t, err)
	require.Len(t, sources, len(files)-3, "every file but prelude, index and main is a script")
	for name, source := range sources {
		parts := strings.SplitN(source, "\n", 3)
		argsLine, replyLine, body := parts[0], parts[1], parts[2]

		declared := namesIn(argsLine, `[{ ](\w+) = [^{]`)
		declared = append(declared, namesIn(argsLine, `(\w+) = \{unpack`)...)
		assert.ElementsMatch(t, declared, namesIn(body, `\bargs\.(\w+)`), "the arguments of %s", name)

		replies := strings.Join(regexp.MustCompile(`reply\{[^}]*\}`).FindAllString(body, -1), " ")
		declared, set := namesIn(replyLine, `\br\.(\w+)`), namesIn(replies, `(\w+) = `)
		assert.Subset(t, declared, set, "%s replies with a name that Go does not read", name)
		if !slices.Contains(declared, "held") { // the scripts of a lock share one reply
			assert.Subset(t, set, declared, "%s never sets a name that Go reads", name)
		}
	}
}

func TestAReplyOfAnotherShapeIsAnError(t *testing.T) {
	var reply holdersReply
	require.NoError(t, decodeReply([]any{"7", []any{"a", "b"}}, &reply))
	assert.Equal(t, holdersReply{Cursor: "7", Holders: []string{"a", "b"}}, reply)
	for _, values := range [][]any{{"7"}, {[]any{}, "7"}, {int64(7), []any{}}, {"7", []any{"a", int64(1)}}} {
		assert.Error(t, decodeReply(values, &reply), "%v", values)
	}
}
