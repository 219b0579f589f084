package payload

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/spec"
)

// loadedScript is that of a spec on disk, which has ca.pem beside it.
func loadedScript(t *testing.T, body, ca string) (script, error) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "ca.pem"), []byte(ca), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "cluster.yaml"), []byte("version: 1\nname: a\nprovider: local\npools: [{name: a, role: etcd}]\n"+body), 0o600))
	s, err := spec.Load(filepath.Join(dir, "cluster.yaml"))
	must(t, err)
	lock := testLock()
	lock.Agent.SHA256[spec.AMD64] = digestOf(fakeAgent)
	bootstrap, err := newScript(s, lock, testPool(spec.Ubuntu, ""))
	bootstrap.BinDir, bootstrap.SpareDir = filepath.Join(dir, "bin"), filepath.Join(dir, "spare")
	return bootstrap, err
}

func TestScriptTrustsWhatTheSpecDoes(t *testing.T) {
	server := httptest.NewTLSServer(reply(fakeAgent))
	defer server.Close()
	body := fmt.Sprintf("agent: {url: %q}\n", server.URL)
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("secret")}))
	ca := key + string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))

	bootstrap, err := loadedScript(t, body, ca)
	must(t, err)
	wantContains(t, wantFailure(t, bootstrap), "certificate")

	bootstrap, err = loadedScript(t, body+"trust: [ca.pem]\n", ca)
	must(t, err)
	wantJoin(t, bootstrap)
	if strings.Contains(bootstrap.Trust, "PRIVATE") {
		t.Error("a key beside the certificate has reached user_data")
	}

	_, err = loadedScript(t, body+"trust: [ca.pem]\n", key)
	wantError(t, err, "ca.pem holds no PEM certificate")
	_, err = loadedScript(t, body+"trust: [absent.pem]\n", ca)
	wantError(t, err, "absent.pem")
}

func TestScriptUsesTheSpecsProxy(t *testing.T) {
	t.Run("in place of the machine's", func(t *testing.T) {
		bootstrap, err := loadedScript(t, fmt.Sprintf("agent: {url: 'http://files.invalid'}\nproxy: {http: %q}\n", serve(t, reply(fakeAgent))), "")
		must(t, err)
		wantJoin(t, bootstrap, "http_proxy="+serveNothing(t))
	})
	t.Run("but not for an address in an excluded range", func(t *testing.T) {
		bootstrap, err := loadedScript(t, fmt.Sprintf("agent: {url: %q}\nproxy: {http: %q}\n", serve(t, reply(fakeAgent)), serveNothing(t)), "")
		must(t, err)
		wantJoin(t, bootstrap)
	})
}

func TestScriptFindsAWritableDirectory(t *testing.T) {
	bootstrap := loopbackScript(t, spec.ProviderLocal, serve(t, reply(fakeAgent)))
	bootstrap.BinDir = "/dev/null/bin"
	if output, err := run(t, bootstrap); err != nil || output != joined {
		t.Fatalf("got %v and %q", err, output)
	}
	bootstrap.BinDir = bootstrap.SpareDir
	wantInBinDir(t, bootstrap, "nodeagent")
}
