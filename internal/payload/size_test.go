package payload

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/spec"
)

// paddedPool's user_data grows by one byte for each byte of padding.
func paddedPool(system spec.OS, padding int) spec.Pool {
	text := strings.Repeat("x", padding)
	if system.UsesIgnition() {
		return testPool(system, `storage: {files: [{path: /etc/big, contents: {source: "data:,`+text+`"}}]}`)
	}
	return testPool(system, fileSnippet(system, "/etc/big", text))
}

func TestSizeLimitIsExact(t *testing.T) {
	limits := map[spec.Provider]int{spec.ProviderAWS: 16384, spec.ProviderLocal: 16384, spec.ProviderDigitalOcean: 65536}
	for provider, limit := range limits {
		for _, system := range systems {
			t.Run(fmt.Sprintf("%s %s", provider, system), func(t *testing.T) {
				s := testSpec(provider)
				room := limit - len(mustRender(t, s, paddedPool(system, 0)))
				if got := len(mustRender(t, s, paddedPool(system, room))); got != limit {
					t.Fatalf("padded to %d bytes, want %d", got, limit)
				}
				_, err := Render(s, testLock(), paddedPool(system, room+1), "")
				wantError(t, err, fmt.Sprintf("is %d bytes", limit+1), fmt.Sprintf("at most %d", limit), "file /etc/big", "nodeagent-bootstrap.service")
			})
		}
	}
}

func TestProviderNoneHasNoSizeLimit(t *testing.T) {
	for _, system := range systems {
		if got := len(mustRender(t, testSpec(spec.ProviderNone), paddedPool(system, 100_000))); got < 100_000 {
			t.Errorf("%s: only %d bytes", system, got)
		}
	}
}

func TestSizeErrorListsTheLargestPartsFirst(t *testing.T) {
	big, bigger := strings.Repeat("x", 8000), strings.Repeat("y", 12000)
	tests := []struct {
		name string
		pool spec.Pool
		want string
	}{
		{
			"butane", testPool(spec.FCOS, fmt.Sprintf(
				"storage: {files: [{path: /a, contents: {source: 'data:,%s'}}]}\npasswd: {users: [{name: core, gecos: %s}]}", big, bigger)),
			`about\n +120\d\d bytes  passwd.users\n +80\d\d bytes  file /a\n`,
		},
		{
			"cloudInit", testPool(spec.Debian, fileSnippet(spec.Debian, "/a", big)+"runcmd: ["+bigger+"]"),
			`about\n +120\d\d bytes  key runcmd\n +80\d\d bytes  file /a\n`,
		},
		{
			"cloudInit that is not ASCII", testPool(spec.Debian, "final_message: é"+bigger),
			`about\n +120\d\d bytes  key final_message\n +4\d\d\d bytes  base64`,
		},
		{
			"cloudInit comments", testPool(spec.Debian, "# "+big+bigger+"\nruncmd: []"),
			`about\n +200\d\d bytes  the snippet's comments`,
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := Render(testSpec(spec.ProviderAWS), testLock(), tt.pool, "")
			if err == nil || !regexp.MustCompile(tt.want).MatchString(err.Error()) {
				t.Errorf("got %v\nwant %s", err, tt.want)
			}
		})
	}
}
