package testbed

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const logTailLines = 40

func (p *Process) logPath() string { return filepath.Join(p.dir, "output.log") }

// Log is all that the process has printed, across restarts.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath())
	if err != nil {
		return "no log: " + err.Error()
	}
	return string(log)
}

// LogTail is the end of Log under a heading, for failure reports.
func (p *Process) LogTail() string {
	return fmt.Sprintf("--- end of the log of %s ---\n%s", p.name, tail(p.Log()))
}

func tail(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

// printed is a [Command.Ready] that wants text in the output of the latest start.
func (p *Process) printed(text string) func(context.Context) error {
	return func(context.Context) error {
		log := p.Log()
		if !strings.Contains(log[min(len(log), p.current().logStart):], text) {
			return fmt.Errorf("it has not printed %q", text)
		}
		return nil
	}
}
