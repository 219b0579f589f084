package spec

import (
	"regexp"
	"strconv"

	"github.com/goccy/go-yaml/token"
)

var (
	plainText  = regexp.MustCompile(`^\w[\w./:+-]*$`)
	exponented = regexp.MustCompile(`^\d+e[-+]?\d+$`)
)

// yamlText writes text so that any YAML reader takes it for that text. The
// library alone leaves out quotes that "? a" and 1e3 need.
func yamlText(text string) string {
	if !plainText.MatchString(text) || exponented.MatchString(text) || token.IsNeedQuoted(text) {
		return strconv.Quote(text)
	}
	return text
}
