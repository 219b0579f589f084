package payload

import "fmt"

// The pool's keys that hold snippets.
const (
	butaneKey    = "butane"
	cloudInitKey = "cloudInit"
)

// SnippetError is one fault in a pool's snippet.
type SnippetError struct {
	// Key is "butane" or "cloudInit".
	Key string
	// Line counts from 1 within the snippet, and is 0 if unknown.
	Line             int
	What, Cause, Fix string
}

func (e *SnippetError) Error() string {
	place := e.Key + " snippet"
	if e.Line > 0 {
		place += fmt.Sprintf(", line %d", e.Line)
	}
	return explain(place+": "+e.What, e.Cause, e.Fix).Error()
}

func explain(what, cause, fix string) error {
	return fmt.Errorf("%s\n  cause: %s\n  fix:   %s", what, cause, fix)
}
