package payload

import (
	"fmt"

	"github.com/ignitegen/ignitegen/internal/spec"
)

// The pool's keys that hold snippets.
const (
	butaneKey    = "butane"
	cloudInitKey = "cloudInit"
)

// SnippetError is one fault in a pool's snippet.
type SnippetError spec.SnippetFault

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

// Faults is Check as a spec.SnippetCheck.
func Faults(s *spec.Spec, pool spec.Pool) []spec.SnippetFault {
	return faultsIn(Check(s, pool), pool)
}

func faultsIn(err error, pool spec.Pool) []spec.SnippetFault {
	switch err := err.(type) { //nolint:errorlint // it walks what Check has just joined
	case nil:
		return nil
	case *SnippetError:
		return []spec.SnippetFault{spec.SnippetFault(*err)}
	case interface{ Unwrap() []error }:
		var faults []spec.SnippetFault
		for _, part := range err.Unwrap() {
			faults = append(faults, faultsIn(part, pool)...)
		}
		return faults
	}
	key := butaneKey
	if pool.Butane == "" {
		key = cloudInitKey
	}
	return []spec.SnippetFault{{Key: key, What: "it cannot be read", Cause: err.Error(), Fix: "correct the snippet"}}
}
