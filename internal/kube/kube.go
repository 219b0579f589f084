// Package kube is the agent's client of the Kubernetes API, and the only importer of client-go.
//
// It uses the dynamic client, since the typed ones would double the agent's size.
package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

const fieldManager = "nodeagent"

// Client calls one API server, with a deadline and never through a proxy.
type Client struct{ dynamic *dynamic.DynamicClient }

// New returns a client that reloads its certificate when that is renewed.
func New(server, caPath, pairPath string) (*Client, error) {
	client, err := dynamic.NewForConfig(&rest.Config{
		Host:            server,
		TLSClientConfig: rest.TLSClientConfig{CAFile: caPath, CertFile: pairPath, KeyFile: pairPath},
		Proxy:           func(*http.Request) (*url.URL, error) { return nil, nil },
		Timeout:         10 * time.Second,
		QPS:             -1,
		UserAgent:       fieldManager,
	})
	if err != nil {
		return nil, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	return &Client{dynamic: client}, nil
}

// Apply makes a manifest's objects exist as written, side by side.
func (c *Client) Apply(ctx context.Context, manifest string) error {
	var group errgroup.Group
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)); ; {
		var object unstructured.Unstructured
		if err := documents.Decode(&object); errors.Is(err, io.EOF) {
			return group.Wait()
		} else if err != nil {
			return errors.Join(fmt.Errorf("read the manifest: %w", err), group.Wait())
		}
		group.Go(func() error {
			resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
			if _, err := c.dynamic.Resource(resource).Namespace(object.GetNamespace()).
				Apply(ctx, object.GetName(), &object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true}); err != nil {
				return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
			}
			return nil
		})
	}
}
