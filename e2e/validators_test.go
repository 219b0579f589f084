//go:build e2e

package e2e

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/payload"
	"github.com/ignitegen/ignitegen/internal/spec"
	"github.com/ignitegen/ignitegen/units"
)

// The real tools run on a machine, since installing cloud-init would change how the host boots.
func TestWithAMachinesOwnTools(t *testing.T) {
	c := newCluster(t, sealed(*mirrorDir, oneMember))
	c.up(t)
	t.Run("all user_data is valid", c.checkAllUserData)
	// Without its schema library, cloud-init passes everything.
	t.Run("the validators can refuse", func(t *testing.T) {
		c.validate(payload.Ignition, `{"ignition": {"version": "3.3.0"}, "storage": {"files": [{"path": "relative"}]}}`).refused(t, "not absolute")
		c.validate(payload.CloudInit, "#cloud-config\nwrite_files: [{pth: /a}]\n").refused(t, "pth")
	})
	t.Run("a unit's words arrive as typed", func(t *testing.T) {
		words := []string{"--a=b  c", `--a="b" 'c'`, `--a=\n\`, "%h 100%", "$HOME ${PATH}", "a\r\nExecStartPre=/bin/false", "a\tb", "# a: b", ";", "東京", ""}
		unit := units.Text("kube-proxy.service", append([]string{"/bin/sh", "-c", `printf '[%s]' "$@" >/tmp/words; exec sleep 600`, "sh"}, words...)...)
		c.feed(theMember, unit, "cat >/run/systemd/system/words.service; systemctl start words").ok(t)
		eventually(t, "the unit's words", func() error { return c.on(theMember, "cat /tmp/words").says("[" + strings.Join(words, "][") + "]") })
	})
}

func (c *cluster) checkAllUserData(t *testing.T) {
	specs := map[string]string{}
	examples, _ := filepath.Glob("../examples/*.yaml")
	if len(examples) == 0 {
		t.Fatal("there are no examples")
	}
	for _, example := range examples {
		specs[example] = readFile(t, example)
	}
	for _, name := range []string{"testdata/stacked.yaml", "testdata/separate-etcd.yaml", "testdata/odd-machines.yaml"} {
		specs[name] = sealed(*mirrorDir, readFile(t, name))
	}
	for name, text := range specs {
		s, err := spec.Parse(name, []byte(text))
		check(t, err)
		for _, pool := range s.Pools {
			formats := []payload.Format{payload.FormatOf(pool.OS)}
			if pool.OS == "" {
				formats = []payload.Format{payload.Ignition, payload.CloudInit}
			}
			for _, format := range formats {
				// user_data takes only the id, root and agents from a lock, so any lock will do.
				userData, err := payload.Render(s, c.lock, pool, format)
				check(t, err)
				parts := [][]byte{userData}
				if format == payload.CloudInit {
					parts = cloudConfigs(t, userData)
				}
				for _, part := range parts {
					if r := c.validate(format, string(part)); r.code != 0 || strings.Contains(strings.ToLower(r.stdout+r.stderr), "warning") {
						t.Errorf("%s, pool %s, as %s: %s%s", name, pool.Name, format, r.stdout, r.stderr)
					}
				}
			}
		}
	}
}

func (c *cluster) validate(format payload.Format, userData string) result {
	validator := map[payload.Format]string{payload.Ignition: "ignition-validate", payload.CloudInit: "cloud-init schema --config-file"}
	return c.feed(theMember, userData, "cat >/tmp/user-data; "+validator[format]+" /tmp/user-data")
}

// cloudConfigs undoes the MIME layer, if there is one.
func cloudConfigs(t *testing.T, userData []byte) (parts [][]byte) {
	if bytes.HasPrefix(userData, []byte("#cloud-config\n")) {
		return [][]byte{userData}
	}
	message, err := mail.ReadMessage(bytes.NewReader(userData))
	check(t, err)
	_, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	check(t, err)
	for reader := multipart.NewReader(message.Body, params["boundary"]); ; {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) && len(parts) > 0 {
			return parts
		}
		check(t, err)
		var body io.Reader = part
		if part.Header.Get("Content-Transfer-Encoding") == "base64" {
			body = base64.NewDecoder(base64.StdEncoding, part)
		}
		text, err := io.ReadAll(body)
		check(t, err)
		parts = append(parts, text)
	}
}
