package main

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/ignitegen/ignitegen/internal/payload"
	"github.com/ignitegen/ignitegen/internal/pki"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/internal/workspace"
)

func TestExamplesPassTheRealValidators(t *testing.T) {
	examples, _ := filepath.Glob("../../examples/*.yaml")
	if len(examples) == 0 {
		t.Fatal("there are no examples")
	}
	for _, example := range examples {
		w, err := workspace.Open(example)
		must(t, err)
		bundle, err := pki.NewBundle(w.Spec.Name, w.Spec.Certificates, time.Now())
		must(t, err)
		// This is all that user_data takes from a lock.
		lock := &spec.Lock{ID: bundle.Cluster, Root: bundle.Root.Certificate, Agent: spec.LockedAgent{
			SHA256: map[spec.Arch]string{spec.AMD64: sum("amd64"), spec.ARM64: sum("arm64")},
		}}
		for _, pool := range w.Spec.Pools {
			formats := []payload.Format{payload.FormatOf(pool.OS)}
			if pool.OS == "" {
				formats = []payload.Format{payload.Ignition, payload.CloudInit}
			}
			for _, format := range formats {
				t.Run(filepath.Base(example)+"/"+pool.Name+"/"+string(format), func(t *testing.T) {
					t.Parallel()
					userData, err := payload.Render(w.Spec, lock, pool, format)
					must(t, err)
					must(t, validateUserData(t, format, userData))
				})
			}
		}
	}
}

// Without its schema library, cloud-init passes everything.
func TestTheValidatorsCanRefuse(t *testing.T) {
	t.Parallel()
	for format, text := range map[payload.Format]string{
		payload.Ignition:  `{"ignition": {"version": "3.3.0"}, "storage": {"files": [{"path": "relative"}]}}`,
		payload.CloudInit: "#cloud-config\nwrite_files: [{pth: /a}]\n",
	} {
		if _, refused := errors.AsType[*exec.ExitError](validateUserData(t, format, []byte(text))); !refused {
			t.Errorf("the validator of %s is missing, or passes %s", format, text)
		}
	}
}

func validateUserData(t *testing.T, format payload.Format, userData []byte) error {
	file := filepath.Join(t.TempDir(), "user-data")
	command, parts := []string{"ignition-validate", file}, [][]byte{userData}
	if format == payload.CloudInit {
		// Run nothing else of cloud-init: its other commands probe metadata addresses.
		command, parts = []string{"cloud-init", "schema", "--config-file", file}, cloudConfigs(t, userData)
	}
	for _, part := range parts {
		write(t, file, string(part))
		out, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
		if err != nil || bytes.Contains(bytes.ToLower(out), []byte("warning")) {
			return errors.Join(err, errors.New(command[0]+" says: "+string(out)))
		}
	}
	return nil
}

// cloudConfigs undoes the MIME layer, if there is one.
func cloudConfigs(t *testing.T, userData []byte) (parts [][]byte) {
	if bytes.HasPrefix(userData, []byte("#cloud-config\n")) {
		return [][]byte{userData}
	}
	message, err := mail.ReadMessage(bytes.NewReader(userData))
	must(t, err)
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	must(t, err)
	for reader := multipart.NewReader(message.Body, params["boundary"]); ; {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) && len(parts) > 0 {
			return parts
		}
		must(t, err)
		var body io.Reader = part
		if part.Header.Get("Content-Transfer-Encoding") == "base64" {
			body = base64.NewDecoder(base64.StdEncoding, part)
		}
		text, err := io.ReadAll(body)
		must(t, err)
		parts = append(parts, text)
	}
}
