package spec

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// TestMain fixes the seed. Pass -rapid.seed and -rapid.checks to search further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestAnyEditGivesASpecOrPlacedProblems(t *testing.T) {
	example, err := os.ReadFile("../../examples/local.yaml")
	if err != nil {
		t.Fatal(err)
	}
	slips := rapid.SampledFrom([]string{
		"", " ", "\n", "\t", ":", ": ", "- ", "? ", ",", "#", "[", "]", "{", "}", `"`, "'", `\`, "|", "|-", ">", "%", "~",
		"&a ", "*a ", "<<: ", "!", "!!str ", "!!map ", "\n---\n", "0", "1e3", "é",
	})
	rapid.Check(t, func(t *rapid.T) {
		text := string(example)
		for range rapid.IntRange(1, 4).Draw(t, "edits") {
			at := rapid.IntRange(0, len(text)).Draw(t, "at")
			end := min(len(text), at+rapid.IntRange(0, 12).Draw(t, "cut"))
			text = text[:at] + slips.Draw(t, "slip") + text[end:]
		}
		s, err := Parse("cluster.yaml", []byte(text))
		if err == nil {
			assertSurvivesJSON(t, s)
			return
		}
		for _, p := range problemsOf(t, err) {
			if p.Line < 1 || p.Line > strings.Count(text, "\n")+1 || p.Column < 1 || p.Cause == "" || p.Fix == "" {
				t.Fatalf("the problem lacks a place, cause or remedy:\n%v", p)
			}
		}
	})
}

func TestQuotedTextAndNumbersSurvive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		snippet, number := rapid.String().Draw(t, "snippet"), rapid.Float64().Draw(t, "number")
		typed, err := json.Marshal(map[string]any{
			"version": 1, "name": "a", "provider": "local",
			"kubernetes": map[string]any{"version": "1.37", "kubelet": map[string]any{"number": number}},
			"pools":      []any{map[string]any{"name": "m", "role": "master", "cloudInit": snippet}},
		})
		assertEqual(t, err, nil)
		s := mustParse(t, string(typed))
		assertEqual(t, s.Pools[0].CloudInit, snippet)
		assertSurvivesJSON(t, s)
	})
}
