package payload

import (
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/ignitegen/ignitegen/internal/spec"
)

func TestSnippetIsTheFirstPartAsTyped(t *testing.T) {
	s := testSpec(spec.ProviderLocal)
	ours := mimePart{mergeType: mergePrepend, body: string(mustRender(t, s, testPool(spec.Ubuntu, "")))}
	for name, snippet := range map[string]string{
		"lists beside ours":      "bootcmd: [date]\nruncmd: [exit 1, [ls, -l], 'yes']\nwrite_files: [{path: /etc/motd}]\n",
		"its own merge_how":      "merge_how: list(replace)+dict(replace)\nruncmd: [date]\n",
		"no newline at the end":  "final_message: |\n  done",
		"non-ASCII":              "final_message: Zoë 東京 🙂\n",
		"CRLF":                   "runcmd:\r\n  - date\r\n",
		"a line like a boundary": "final_message: \"a\n--ignitegen-part-0\n--ignitegen-part-1--\nb\"\n",
	} {
		t.Run(name, func(t *testing.T) {
			want := []mimePart{{mergeType: mergePrepend, body: "#cloud-config\n" + snippet}, ours}
			for _, firstLine := range []string{"", "#cloud-config\n", "\ufeff", "\ufeff#cloud-config\n"} {
				data := mustRender(t, s, testPool(spec.Ubuntu, firstLine+snippet))
				if diff := cmp.Diff(want, cloudConfigParts(t, data), cmp.AllowUnexported(mimePart{})); diff != "" {
					t.Errorf("-want +got:\n%s", diff)
				}
				if strings.ContainsFunc(string(data), func(r rune) bool { return r > unicode.MaxASCII }) {
					t.Errorf("cloud-init would garble the non-ASCII in:\n%s", data)
				}
			}
		})
	}
}

func TestOurListsReplaceOnlyNulls(t *testing.T) {
	tests := []struct {
		name, snippet string
		want          map[string]string
	}{
		{"null runcmd", "runcmd:\nwrite_files: []", map[string]string{"runcmd": mergeReplace, "write_files": mergePrepend}},
		{"null write_files", "runcmd: [date]\nwrite_files: ~", map[string]string{"runcmd": mergePrepend, "write_files": mergeReplace}},
		{"both null", "runcmd: &none null\nwrite_files: *none", map[string]string{"runcmd": mergeReplace, "write_files": mergeReplace}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := map[string]string{}
			for _, p := range cloudConfigParts(t, mustRender(t, testSpec(spec.ProviderLocal), testPool(spec.Ubuntu, tt.snippet)))[1:] {
				for key := range tt.want {
					if strings.Contains(p.body, "\n"+key+":\n") {
						got[key] += p.mergeType
					}
				}
			}
			if diff := cmp.Diff(tt.want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}
