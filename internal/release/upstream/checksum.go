package upstream

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
)

// sumLine is a line from sha256sum, or a digest alone.
var sumLine = regexp.MustCompile(`^([0-9a-fA-F]{64})(?:\s+\*?(\S+))?$`)

// Checksum finds the file's sha256 in the text at its SumsURL. Lines of other
// shapes are skipped, such as the PGP armour around runc's list.
func (f File) Checksum(sums string) (string, error) {
	sums = strings.TrimSpace(strings.TrimPrefix(sums, "\ufeff"))
	if strings.HasPrefix(sums, "<") {
		return "", errors.New("it is an HTML page, not a checksum file")
	}
	name, found := path.Base(f.URL), ""
	for line := range strings.Lines(sums) {
		match := sumLine.FindStringSubmatch(strings.TrimSpace(line))
		if match == nil {
			continue
		}
		// A digest without a name counts only alone, in a file named after ours.
		alone := match[1] == sums && strings.HasPrefix(f.SumsURL, f.URL+".")
		if !alone && path.Base(match[2]) != name {
			continue
		}
		digest := strings.ToLower(match[1])
		if found != "" && found != digest {
			return "", fmt.Errorf("it gives two different checksums for %s", name)
		}
		found = digest
	}
	if found == "" {
		return "", fmt.Errorf("it has no sha256 for %s", name)
	}
	return found, nil
}
