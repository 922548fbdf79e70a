package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"
)

// checkTexts refuses a value that was damaged on its way here. Used as it is, a secret
// would be another than the one that was meant.
func checkTexts(command *kong.Context) error {
	for _, flag := range command.Flags() {
		for _, text := range textsOf(flag) {
			switch {
			// The parser, like Docker and Kubernetes, puts U+FFFD for each byte that is not UTF-8.
			case strings.ContainsRune(text, utf8.RuneError):
				return fmt.Errorf("--%s has bytes that are not UTF-8, or U+FFFD in their place; it must be text", flag.Name)
			case strings.HasSuffix(text, "\n"), strings.HasSuffix(text, "\r"):
				return fmt.Errorf("--%s ends in a newline, as a value from a file or from echo does; remove it", flag.Name)
			case strings.HasPrefix(text, "\uFEFF"):
				return fmt.Errorf("--%s starts with a byte order mark, as a value from a file may; remove it", flag.Name)
			}
		}
	}
	return nil
}

func textsOf(flag *kong.Flag) []string {
	switch value := flag.Target.Interface().(type) {
	case string:
		return []string{value}
	case []string:
		return value
	}
	return nil
}

// wasGiven reports whether a flag is on the command line or in the environment.
func wasGiven(command *kong.Context, name string) bool {
	for _, flag := range command.Flags() {
		if flag.Name == name {
			return slices.ContainsFunc(command.Path, func(step *kong.Path) bool { return step.Flag == flag }) ||
				slices.ContainsFunc(flag.Envs, func(variable string) bool { return os.Getenv(variable) != "" })
		}
	}
	return false
}
