package version_test

import (
	"strings"
	"testing"

	"golang.org/x/mod/semver"

	"github.com/ignitegen/ignitegen/internal/version"
)

func TestNumberIsAWholeSemanticVersion(t *testing.T) {
	if v := "v" + version.Number; semver.Canonical(v) != v {
		t.Errorf("Number is %q, which locks cannot compare", version.Number)
	}
}

func TestCheckFormat(t *testing.T) {
	tests := []struct {
		name  string
		found int
		want  string
	}{
		{name: "this release's format", found: 2},
		{name: "an older format", found: 1},
		{name: "a newer format", found: 3, want: "the file has format version 3, and release " + version.Number + " reads up to 2: use a newer release"},
		{name: "no version", want: "the file has no format version, so it is damaged"},
		{name: "a negative version", found: -1, want: "damaged"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			err := version.CheckFormat("the file", tt.found, 2)
			if (err == nil) != (tt.want == "") || err != nil && !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v; want %q", err, tt.want)
			}
		})
	}
}
