//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ignitegen/ignitegen/internal/wait"
)

const pollEvery = 100 * time.Millisecond

// probePod tells the hub as soon as a lookup works. No lookup waits for the one before it.
const probePod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": {"containers": [{
	"name": "probe", "image": "` + busybox + `", "command": ["sh", "-c",
	"while :; do (nslookup -type=a kubernetes.default.svc.cluster.local && wget -O- http://` + hubAddress + `:8099) & usleep 200000; done"]}]}}`

// clock returns the time from a tool's first command until a new pod has
// resolved cluster DNS and every Node is Ready. It is the same for both tools.
func (b *bench) clock(t *testing.B, tool entry) time.Duration {
	var resolved atomic.Bool
	b.hubServer(t, "8099", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { resolved.Store(true) })).Start()
	syscall.Sync()
	b.downloads.Store(0)

	began := time.Now()
	ctx, fail := context.WithCancelCause(t.Context())
	defer fail(nil)
	finished := make(chan error, 1)
	go func() {
		err := tool.start()
		if finished <- err; err != nil {
			fail(err)
		}
	}()
	until := func(what string, try func() error) {
		for err := try(); err != nil; err = try() {
			if time.Since(began) > patience || !wait.Sleep(ctx, pollEvery) {
				t.Fatalf("gave up waiting for %s: %v", what, errors.Join(err, context.Cause(ctx)))
			}
		}
	}

	var api apiClient
	until("a kubeconfig", func() (err error) {
		api, err = b.connect(tool.kubeconfig)
		return err
	})
	// A refused pod is slow to be refused, so it waits for what it needs.
	until("the default account", func() error {
		return api.call(ctx, "GET", "/api/v1/namespaces/default/serviceaccounts/default", "", &struct{}{})
	})
	until("the API to take a pod", func() error { return api.call(ctx, "POST", "/api/v1/namespaces/default/pods", probePod, &struct{}{}) })
	until("the pod to resolve a name, and all Nodes to be Ready", func() error {
		if !resolved.Load() {
			return errors.New("the pod has not called")
		}
		return api.allReady(ctx, len(b.machines))
	})
	took := time.Since(began) + tool.earlier

	check(t, <-finished)
	if count := b.downloads.Load(); count > 0 {
		t.Fatalf("there were %d downloads on the clock", count)
	}
	return took
}

// apiClient costs the two cores far less than a kubectl for each look would.
type apiClient struct {
	*http.Client
	url string
}

func (b *bench) connect(kubeconfig func() ([]byte, error)) (api apiClient, err error) {
	text, err := kubeconfig()
	if err != nil {
		return api, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(text)
	if err != nil {
		return api, err
	}
	config.Host, config.Dial, config.Timeout = "https://"+b.master().Address.String()+":6443", b.dial, requestLimit
	client, err := rest.HTTPClientFor(config)
	return apiClient{client, config.Host}, err
}

func (a apiClient) call(ctx context.Context, method, path, body string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, a.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices && response.StatusCode != http.StatusConflict {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s", method, path, text)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

func (a apiClient) allReady(ctx context.Context, want int) error {
	type condition struct{ Type, Status string }
	var nodes struct {
		Items []struct {
			Status struct{ Conditions []condition }
		}
	}
	if err := a.call(ctx, "GET", "/api/v1/nodes", "", &nodes); err != nil {
		return err
	}
	ready := 0
	for _, node := range nodes.Items {
		if slices.Contains(node.Status.Conditions, condition{"Ready", "True"}) {
			ready++
		}
	}
	if ready < want {
		return fmt.Errorf("%d of %d Nodes are Ready", ready, want)
	}
	return nil
}
