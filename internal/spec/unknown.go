package spec

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// withheldKeys are keys that users look for, and that are absent on purpose.
var withheldKeys = map[keyPath]refusal{
	"certificates.subject.organization": {
		"Kubernetes reads a certificate's organization as a group, and grants its rights",
		"use organizationalUnit instead",
	},
	"certificates.subject.commonName": {
		"Kubernetes reads a certificate's common name as the user, so each certificate has its own",
		"delete it; further names for the API go in api.names",
	},
}

func (d decoder) unknownKey(section keyPath, e entry, known []string) {
	what := fmt.Sprintf("unknown key %s", quote(e.key))
	if section != "" {
		what += " in " + section.String()
	}
	if why, withheld := withheldKeys[section.field(e.key)]; withheld {
		d.addAt(e.at, what, why.cause, why.fix)
		return
	}
	meant, found := nearest(e.key, known)
	if !found {
		d.addAt(e.at, what, "the keys here are "+strings.Join(known, ", "), "check its indentation, or delete it")
		return
	}
	if strings.HasSuffix(meant, "Env") && !strings.HasSuffix(strings.ToLower(e.key), "env") {
		d.addAt(e.at, what, "this file is committed, so it holds no secrets",
			fmt.Sprintf("put the secret in an environment variable, and give its name as %q", meant))
	} else {
		d.addAt(e.at, what, "there is no key of that name here", fmt.Sprintf("did you mean %q?", meant))
	}
	// Its absence is this same mistake.
	if !d.typed(section.field(meant)) {
		d.faulty[section.field(meant)] = true
	}
}

// nearest returns the choice that typed is most likely a slip for, if any is close.
func nearest[T ~string](typed string, choices []T) (best T, found bool) {
	typed = strings.ToLower(typed)
	least := 0
	for _, choice := range choices {
		name := strings.ToLower(string(choice))
		distance := levenshtein.ComputeDistance(typed, name)
		isClose := distance <= max(2, len(name)/3) && distance < len(name)-1 ||
			len(typed) >= 3 && (strings.HasPrefix(name, typed) || strings.HasPrefix(typed, name))
		if isClose && (!found || distance < least) {
			best, found, least = choice, true, distance
		}
	}
	return best, found
}
