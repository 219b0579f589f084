package spec

import (
	"strings"

	"golang.org/x/mod/semver"
)

// ParseVersion reads 1.37.2 or 1.37, with or without a v in front.
func ParseVersion(text string) (Version, error) {
	v, err := readVersion(text)
	if err != nil {
		return "", err.about(text)
	}
	return v, nil
}

func readVersion(text string) (Version, *refusal) {
	v := Version(strings.TrimPrefix(strings.ToLower(text), "v"))
	if tag := "v" + string(v); !semver.IsValid(tag) || semver.Build(tag) != "" || !strings.Contains(tag, ".") {
		return "", &refusal{"a version is two or three numbers with dots between", "write MAJOR.MINOR.PATCH, or MAJOR.MINOR for the newest patch"}
	}
	return v, nil
}

func (v Version) tag() string { return "v" + strings.TrimPrefix(string(v), "v") }

// Minor returns 1.37 for 1.37.2.
func (v Version) Minor() string { return strings.TrimPrefix(semver.MajorMinor(v.tag()), "v") }

// HasPatch reports whether v names one release, not a whole minor version.
func (v Version) HasPatch() bool { return strings.Count(string(v), ".") >= 2 }

// Compare returns -1, 0 or +1 as v is older than, the same as or newer than
// other. A missing patch counts as 0.
func (v Version) Compare(other Version) int { return semver.Compare(v.tag(), other.tag()) }

// Admits reports whether release is v or, if v has no patch, one of its patches.
func (v Version) Admits(release Version) bool {
	if v.HasPatch() {
		return v.Compare(release) == 0
	}
	return v.Minor() == release.Minor()
}
