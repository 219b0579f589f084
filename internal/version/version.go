// Package version names this release of ignitegen and nodeagent.
package version

import "fmt"

// Number is a semantic version without the v. A lock records it, so that an
// older ignitegen refuses a lock that it may not understand.
const Number = "0.1.0"

// CheckFormat refuses stored data whose format this release does not read.
func CheckFormat(what string, found, known int) error {
	switch {
	case found > known:
		return fmt.Errorf("%s has format version %d, and release %s reads up to %d: use a newer release", what, found, Number, known)
	case found < 1:
		return fmt.Errorf("%s has no format version, so it is damaged: restore it from a copy", what)
	}
	return nil
}
