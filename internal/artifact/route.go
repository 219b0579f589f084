package artifact

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"reflect"

	"golang.org/x/net/http/httpproxy"
)

// Route is how downloads leave the machine. Its zero value goes by the machine's own settings.
type Route struct {
	// Proxy takes the place of the environment's.
	Proxy *httpproxy.Config
	// Trust is the PEM of authorities that are trusted beside the system's.
	Trust string
}

// Use sets the route of every attempt from now on, those of calls under way included.
func (c *Cache) Use(route Route) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !reflect.DeepEqual(route, c.route) {
		c.route, c.client = route, nil
	}
}

func (c *Cache) currentClient() *http.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		return c.client
	}
	proxy := cmp.Or(c.route.Proxy, httpproxy.FromEnvironment()).ProxyFunc()
	// HTTP/2 would send a retry down the connection that has just stalled.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	c.client = &http.Client{Transport: &http.Transport{
		Proxy:           func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DialContext:     c.dial,
		Protocols:       &protocols,
		TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: c.route.roots()},
		// The digest is of the bytes as stored, whatever Content-Encoding says.
		DisableCompression:  true,
		DisableKeepAlives:   true,
		TLSHandshakeTimeout: c.idleTimeout(),
	}}
	return c.client
}

// roots returns nil for the system's, which are then read only if a download needs them.
func (r Route) roots() *x509.CertPool {
	if r.Trust == "" {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM([]byte(r.Trust))
	return pool
}
