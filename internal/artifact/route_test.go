package artifact

import (
	"encoding/pem"
	"net/http/httptest"
	"testing"

	"golang.org/x/net/http/httpproxy"
)

func TestARouteReplacesTheEnvironmentsProxy(t *testing.T) {
	_, machines := serve(t, answers(403))
	_, specs := serve(t, sends(payload))
	t.Setenv("HTTP_PROXY", machines)
	c, item := newCache(t), plainItem("http://mirror.invalid")
	c.Use(Route{Proxy: &httpproxy.Config{HTTPProxy: specs}})
	must(t, c.Install(oneAttempt(t, c), item))
	wantInstalled(t, c, item)
}

func TestTrustReachesADownloadUnderWay(t *testing.T) {
	server := httptest.NewTLSServer(sends(payload))
	defer server.Close()
	c, item := newCache(t), plainItem(server.URL)
	var refusal error
	c.OnRetry = func(_ string, err error) {
		refusal = err
		c.Use(Route{Trust: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))})
	}
	must(t, c.Install(deadline(t), item))
	wantError(t, refusal, "unknown authority", "under trust")
}
