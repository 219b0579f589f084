package systemd

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

var complaint = regexp.MustCompile(`(?i)^error|"level":"(fatal|panic)"|^[EF]\d{4} |unknown flag|not defined|invalid (value|argument)|failed to|failed at step`)

// LastWords returns the line of a unit's log that most likely says why it stopped.
func LastWords(ctx context.Context, unit string) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	out, err := exec.CommandContext(ctx, "journalctl", "--boot", "--lines=60", "--output=cat", "--unit="+unit).Output()
	if err != nil {
		return fmt.Sprintf("its log cannot be read (%v)", err)
	}
	return telling(string(out))
}

func telling(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	best := lines[len(lines)-1]
	for _, line := range slices.Backward(lines) {
		if complaint.MatchString(line) && !strings.HasPrefix(line, "Failed to start ") {
			best = line
			break
		}
	}
	return fmt.Sprintf("%.400s", best)
}
