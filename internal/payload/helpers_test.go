package payload

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"
	"testing"

	ignition34 "github.com/coreos/ignition/v2/config/v3_4"
	"github.com/coreos/ignition/v2/config/v3_4/types"
	"github.com/vincent-petithory/dataurl"
	"gopkg.in/yaml.v3"

	"github.com/ignitegen/ignitegen/internal/spec"
)

const awkwardText = "it's \"quoted\" \\n back\\slash key: value # no comment\n  $HOME `id` 100% Zoë 東京 🙂\n"

var (
	amd64Digest = strings.Repeat("a", 64)
	arm64Digest = strings.Repeat("b", 64)
)

func testSpec(provider spec.Provider) *spec.Spec {
	s := &spec.Spec{Name: "demo", Provider: provider, Kubernetes: &spec.Kubernetes{Version: "1.36.8"}}
	switch provider {
	case spec.ProviderAWS:
		s.AWS = &spec.AWS{Region: "eu-west-1"}
	case spec.ProviderDigitalOcean:
		s.DigitalOcean = &spec.DigitalOcean{Region: "ams3"}
	case spec.ProviderNone:
		s.Agent.URL = "https://files.example.com/nodeagent"
	}
	return s
}

func testLock() *spec.Lock {
	return &spec.Lock{
		ID:    "0123456789abcdef",
		Root:  "-----BEGIN CERTIFICATE-----\ncm9vdA==\n-----END CERTIFICATE-----\n",
		Agent: spec.LockedAgent{SHA256: map[spec.Arch]string{spec.AMD64: amd64Digest, spec.ARM64: arm64Digest}},
	}
}

// testPool puts the snippet under the key that suits the system.
func testPool(os spec.OS, snippet string) spec.Pool {
	pool := spec.Pool{Name: "workers", Role: spec.RoleWorker, OS: os, Arch: spec.AMD64}
	if os.UsesIgnition() {
		pool.Butane = snippet
	} else {
		pool.CloudInit = snippet
	}
	return pool
}

func mustRender(t *testing.T, s *spec.Spec, pool spec.Pool) []byte {
	t.Helper()
	data, err := Render(s, testLock(), pool, "")
	must(t, err)
	return data
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readAll(t *testing.T, r io.Reader) string {
	t.Helper()
	data, err := io.ReadAll(r)
	must(t, err)
	return string(data)
}

func wantContains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("missing %q in:\n%s", want, text)
		}
	}
}

func wantError(t *testing.T, err error, wanted ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", wanted)
	}
	wantContains(t, err.Error(), wanted...)
}

// parseIgnition runs Ignition's own validation, and allows no warning.
func parseIgnition(t *testing.T, data []byte) types.Config {
	t.Helper()
	config, findings, err := ignition34.ParseCompatibleVersion(data)
	if err != nil || len(findings.Entries) > 0 {
		t.Fatalf("Ignition refuses the config: %v\n%s", err, findings)
	}
	return config
}

// cloudConfigParts undoes the MIME layer, if there is one.
func cloudConfigParts(t *testing.T, data []byte) []mimePart {
	t.Helper()
	if bytes.HasPrefix(data, []byte("#cloud-config\n")) {
		return []mimePart{{body: string(data)}}
	}
	message, err := mail.ReadMessage(bytes.NewReader(data))
	must(t, err)
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	must(t, err)
	reader := multipart.NewReader(message.Body, params["boundary"])
	var parts []mimePart
	for {
		next, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return parts
		}
		must(t, err)
		var body io.Reader = next
		if next.Header.Get("Content-Transfer-Encoding") == "base64" {
			body = base64.NewDecoder(base64.StdEncoding, next)
		}
		parts = append(parts, mimePart{mergeType: next.Header.Get("Merge-Type"), body: readAll(t, body)})
	}
}

// filesIn decodes every layer of user_data, and returns its files and units by path.
func filesIn(t *testing.T, data []byte) map[string]string {
	t.Helper()
	if data[0] == '{' {
		return ignitionFiles(t, parseIgnition(t, data))
	}
	files := map[string]string{}
	for _, p := range cloudConfigParts(t, data) {
		var config struct {
			Files []struct{ Path, Content string } `yaml:"write_files"`
		}
		must(t, yaml.Unmarshal([]byte(p.body), &config))
		for _, f := range config.Files {
			files[f.Path] = f.Content
		}
	}
	return files
}

func ignitionFiles(t *testing.T, config types.Config) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, f := range config.Storage.Files {
		source, err := dataurl.DecodeString(*f.Contents.Source)
		must(t, err)
		var contents io.Reader = bytes.NewReader(source.Data)
		if f.Contents.Compression != nil && *f.Contents.Compression == "gzip" {
			contents, err = gzip.NewReader(contents)
			must(t, err)
		}
		files[f.Path] = readAll(t, contents)
	}
	for _, unit := range config.Systemd.Units {
		if unit.Contents != nil {
			files[unitDir+"/"+unit.Name] = *unit.Contents
		}
		for _, dropin := range unit.Dropins {
			files[unitDir+"/"+unit.Name+".d/"+dropin.Name] = *dropin.Contents
		}
	}
	return files
}
