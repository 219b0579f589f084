package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

var configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

// NewUnverified returns a client that takes any server's word, and so has no credential to send.
func NewUnverified(server string) (*Client, error) {
	return newFromMemory(server, rest.TLSClientConfig{Insecure: true}, "")
}

// NewWithToken returns a client that trusts the CAs in that PEM. With no token it is anonymous.
func NewWithToken(server, ca, token string) (*Client, error) {
	return newFromMemory(server, rest.TLSClientConfig{CAData: []byte(ca)}, token)
}

func newFromMemory(server string, trust rest.TLSClientConfig, token string) (*Client, error) {
	client, err := dynamic.NewForConfig(&rest.Config{
		Host: server, TLSClientConfig: trust, BearerToken: token,
		Proxy:   func(*http.Request) (*url.URL, error) { return nil, nil },
		Timeout: 10 * time.Second, QPS: -1, UserAgent: fieldManager,
	})
	if err != nil {
		return nil, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	return &Client{dynamic: client}, nil
}

// ConfigMap returns a ConfigMap's data.
func (c *Client) ConfigMap(ctx context.Context, namespace, name string) (map[string]string, error) {
	object, err := c.dynamic.Resource(configMaps).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	data, _, err := unstructured.NestedStringMap(object.Object, "data")
	return data, err
}

// AwaitsNetwork reports whether the kubelet of this boot says that no pod network has started on the Node.
func (n Node) AwaitsNetwork(bootID string) bool {
	err := n.Ready(bootID)
	return err != nil && strings.Contains(err.Error(), "NetworkPluginNotReady")
}
