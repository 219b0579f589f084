package spec

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
)

// trusted is what Load found in the files under trust. A fault in them is kept
// for those who need them, so that `status` and `down` work without the files.
type trusted struct {
	pem string
	err error
}

// TrustPEM returns the certificates in the files under trust, and nothing else of them.
// Only a Spec from Load has any.
func (s *Spec) TrustPEM() (string, error) {
	found := orZero(s.source).trusted
	return found.pem, found.err
}

func readTrust(dir string, names []string) trusted {
	var all []byte
	for _, name := range names {
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		certificates, err := readCertificates(name)
		if err != nil {
			return trusted{err: err}
		}
		all = append(all, certificates...)
	}
	return trusted{pem: string(all)}
}

func readCertificates(name string) (all []byte, err error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("read a file under trust: %w; give its path from the spec's directory", err)
	}
	for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\uFEFF"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return nil, fmt.Errorf("%s holds a damaged certificate: %w; get a new copy", name, err)
		}
		all = append(all, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s holds no PEM certificate: convert it with `openssl x509 -inform der`", name)
	}
	return all, nil
}
