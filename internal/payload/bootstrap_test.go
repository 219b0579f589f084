package payload

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ignitegen/ignitegen/internal/spec"
)

const (
	fakeAgent = "#!/bin/sh\necho \"agent ran: $*\"\n"
	joined    = "agent ran: join --role worker\n"
)

func digestOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func reply(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func serveNothing(t *testing.T) string {
	t.Helper()
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("unexpected request for %s", r.URL)
		w.WriteHeader(http.StatusForbidden)
	})
}

// loopbackScript is a provider's script, moved to a temporary directory and to a
// loopback server. That server stands for agent.url on provider none, else for the store.
func loopbackScript(t *testing.T, provider spec.Provider, server string) script {
	t.Helper()
	s, lock := testSpec(provider), testLock()
	lock.Agent.SHA256[spec.AMD64] = digestOf(fakeAgent)
	if provider == spec.ProviderNone {
		s.Agent.URL = server
	}
	bootstrap, err := newScript(s, lock, testPool(spec.Ubuntu, ""))
	must(t, err)
	if provider != spec.ProviderNone {
		bootstrap.URL = server + strings.TrimPrefix(bootstrap.URL, StoreURL(s, lock))
	}
	bootstrap.BinDir = filepath.Join(t.TempDir(), "opt", "bin")
	bootstrap.SpareDir = filepath.Join(t.TempDir(), "spare")
	return bootstrap
}

// run executes the script with no environment but PATH and env.
func run(t *testing.T, bootstrap script, env ...string) (string, error) {
	t.Helper()
	text, err := bootstrap.text()
	must(t, err)
	file := filepath.Join(t.TempDir(), "bootstrap.sh")
	must(t, os.WriteFile(file, []byte(text), 0o600))
	cmd := exec.CommandContext(t.Context(), "sh", file)
	// A default keeps every test away from the real metadata address.
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + serveNothing(t)}, env...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func wantJoin(t *testing.T, bootstrap script, env ...string) {
	t.Helper()
	if output, err := run(t, bootstrap, env...); err != nil || output != joined {
		t.Fatalf("got %v and %q, want %q", err, output, joined)
	}
	wantInBinDir(t, bootstrap, "nodeagent")
}

func wantFailure(t *testing.T, bootstrap script, env ...string) (output string) {
	t.Helper()
	output, err := run(t, bootstrap, env...)
	if err == nil {
		t.Errorf("exit 0, so systemd would not retry:\n%s", output)
	}
	wantInBinDir(t, bootstrap)
	return output
}

func wantInBinDir(t *testing.T, bootstrap script, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(bootstrap.BinDir)
	must(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("the directory holds %v, want %v", got, want)
	}
}

func plant(t *testing.T, bootstrap script, name, text string) {
	t.Helper()
	must(t, os.MkdirAll(bootstrap.BinDir, 0o755))
	must(t, os.WriteFile(filepath.Join(bootstrap.BinDir, name), []byte(text), 0o755))
}

func TestScriptInstallsFromTheStoreAndJoins(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("GET /agents/"+digestOf(fakeAgent), reply(fakeAgent))
	for _, provider := range []spec.Provider{spec.ProviderLocal, spec.ProviderDigitalOcean} {
		wantJoin(t, loopbackScript(t, provider, serve(t, mux.ServeHTTP)))
	}
}

func TestScriptDoesNotDownloadAnInstalledAgent(t *testing.T) {
	bootstrap := loopbackScript(t, spec.ProviderLocal, serveNothing(t))
	plant(t, bootstrap, "nodeagent", fakeAgent)
	wantJoin(t, bootstrap)
}

func TestScriptReplacesLeftovers(t *testing.T) {
	bootstrap := loopbackScript(t, spec.ProviderLocal, serve(t, reply(fakeAgent)))
	plant(t, bootstrap, "nodeagent", "#!/bin/sh\necho another agent\n")
	plant(t, bootstrap, ".nodeagent.part", fakeAgent[:10])
	wantJoin(t, bootstrap)
}

func TestScriptInstallsNoBadDownload(t *testing.T) {
	const page = "<html>Please log in</html>"
	half, altered := fakeAgent[:len(fakeAgent)/2], strings.Replace(fakeAgent, "ran", "run", 1)
	mismatch := func(body string) string {
		return digestOf(body) + ", but cluster.lock pins " + digestOf(fakeAgent)
	}
	tests := []struct {
		name    string
		handler http.HandlerFunc
		want    string
	}{
		{"connection closes halfway", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(fakeAgent)))
			reply(half)(w, r)
		}, mismatch(half)},
		{"HTML page", reply(page), mismatch(page)},
		{"one byte differs", reply(altered), mismatch(altered)},
		{"empty body", reply(""), mismatch("")},
		{"not found", http.NotFound, "the download failed"},
		{"headers, then silence", func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}, "the download failed"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			bootstrap := loopbackScript(t, spec.ProviderLocal, serve(t, tt.handler))
			bootstrap.StallSeconds = 2
			wantContains(t, wantFailure(t, bootstrap), bootstrap.URL, tt.want)
		})
	}
}

func TestScriptAndProxies(t *testing.T) {
	t.Run("the local store is never proxied", func(t *testing.T) {
		proxy := serveNothing(t)
		wantJoin(t, loopbackScript(t, spec.ProviderLocal, serve(t, reply(fakeAgent))), "http_proxy="+proxy, "ALL_PROXY="+proxy)
	})
	for _, variable := range []string{"http_proxy", "HTTP_PROXY"} {
		t.Run("other downloads follow "+variable, func(t *testing.T) {
			wantJoin(t, loopbackScript(t, spec.ProviderDigitalOcean, serveNothing(t)), variable+"="+serve(t, reply(fakeAgent)))
		})
	}
}

func TestScriptTakesAgentURLAsTextAndDoesNotJoinOnProviderNone(t *testing.T) {
	const directory = "/it's \"q\" \\ a: #b\n$HOME $(id) `id` {a,b}[1-2] Zoë"
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case directory + "/nodeagent-linux-amd64":
			http.Redirect(w, r, "/moved", http.StatusFound)
		case "/moved":
			reply(fakeAgent)(w, r)
		default:
			t.Errorf("asked for %q", r.URL.Path)
		}
	})
	bootstrap := loopbackScript(t, spec.ProviderNone, server+directory+"/")
	output, err := run(t, bootstrap)
	if err != nil || strings.Contains(output, "agent ran") {
		t.Errorf("got %v and %q", err, output)
	}
	wantInBinDir(t, bootstrap, "nodeagent")

	s := testSpec(spec.ProviderAWS)
	s.Agent.URL = server + directory
	for _, system := range systems {
		text := filesIn(t, mustRender(t, s, testPool(system, "")))[scriptPath]
		wantContains(t, text, "\nurl="+shellQuote(bootstrap.URL)+"\n")
		if strings.Contains(text, "sigv4") {
			t.Error("the role's credentials would go to agent.url")
		}
	}
}
