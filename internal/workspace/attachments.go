package workspace

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ignitegen/ignitegen/internal/store"
)

// Trust returns the certificates in the spec's trust files, and nothing else of them.
func (w *Workspace) Trust() (string, error) {
	var all []byte
	for _, name := range w.Spec.Trust {
		if !filepath.IsAbs(name) {
			name = filepath.Join(w.Dir, name)
		}
		data, err := os.ReadFile(name)
		if err != nil {
			return "", fmt.Errorf("read a file under trust: %w", err)
		}
		before := len(all)
		for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "CERTIFICATE" {
				continue
			}
			if _, err := x509.ParseCertificate(block.Bytes); err != nil {
				return "", fmt.Errorf("%s holds a damaged certificate: %w", name, err)
			}
			all = append(all, pem.EncodeToMemory(block)...)
		}
		if len(all) == before {
			return "", fmt.Errorf("%s holds no PEM certificate: convert it with `openssl x509 -inform der`", name)
		}
	}
	return string(all), nil
}

// Logins returns each registry's login, from the variable that the spec names.
func (w *Workspace) Logins() (logins map[string]string, err error) {
	for host, registry := range w.Spec.Registries {
		if registry.CredentialsEnv == "" {
			continue
		}
		login := strings.TrimRight(os.Getenv(registry.CredentialsEnv), "\r\n")
		if !strings.Contains(login, ":") {
			return nil, fmt.Errorf("registry %s needs its login: set %s to USER:PASSWORD", host, registry.CredentialsEnv)
		}
		if logins == nil {
			logins = map[string]string{}
		}
		logins[host] = login
	}
	return logins, nil
}

// Records is a store among the secrets.
func (w *Workspace) Records() store.Store { return store.Dir(w.SecretPath("")) }
