package spec

import (
	"fmt"
	"strings"
)

// Invalid is the error for a spec that its author must change. It holds every
// problem found, in the file's order.
type Invalid struct {
	Problems []Problem
}

func (e *Invalid) Error() string {
	texts := make([]string, len(e.Problems))
	for i, problem := range e.Problems {
		texts[i] = problem.String()
	}
	return strings.Join(texts, "\n")
}

// Problem is one mistake, with its place, cause and remedy. It never holds a secret.
type Problem struct {
	// File is empty when the value came from the command line.
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	What   string `json:"what"`
	Cause  string `json:"cause"`
	Fix    string `json:"fix"`
}

func (p Problem) String() string {
	place := ""
	if p.File != "" {
		place = fmt.Sprintf("%s:%d:%d: ", p.File, p.Line, p.Column)
	}
	return fmt.Sprintf("%s%s\n  cause: %s\n  fix:   %s", place, p.What, p.Cause, p.Fix)
}

// quote shows a user's text on one line, cut short if it is long.
func quote(text string) string {
	const longest = 80
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "..."
	}
	return fmt.Sprintf("%q", text)
}

// oneOf lists choices as "a, b or c".
func oneOf[T ~string](choices []T) string {
	var text strings.Builder
	for i, choice := range choices {
		switch {
		case i == 0:
		case i == len(choices)-1:
			text.WriteString(" or ")
		default:
			text.WriteString(", ")
		}
		text.WriteString(string(choice))
	}
	return text.String()
}
