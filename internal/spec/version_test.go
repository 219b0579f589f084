package spec

import "testing"

func TestVersion(t *testing.T) {
	tests := []struct {
		typed, minor string
		hasPatch     bool
		against1379  int
	}{
		{"v1.37.9", "1.37", true, 0},
		{"1.37.10", "1.37", true, 1},
		{"1.37.9-rc.1", "1.37", true, -1},
		{"1.37", "1.37", false, -1},
		{"1.40", "1.40", false, 1},
	}
	for _, tt := range tests {
		t.Run(tt.typed, func(t *testing.T) {
			v, err := ParseVersion(tt.typed)
			assertEqual(t, []any{err, v.Minor(), v.HasPatch(), v.Compare("1.37.9")}, []any{nil, tt.minor, tt.hasPatch, tt.against1379})
		})
	}
	for _, typed := range []string{"", "1", "1.37.", "1.37.x", "1.37.2.1", "1.37.2+a", "1,37"} {
		_, err := ParseVersion(typed)
		assertSays(t, err, "MAJOR.MINOR")
	}
}
