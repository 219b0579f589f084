package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/ignitegen/ignitegen/internal/spec"
)

// NewKey makes a private key, and returns it as PEM too.
func NewKey(kind spec.KeyType) (key crypto.Signer, text []byte, err error) {
	switch kind {
	case spec.ECDSAP256:
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	case spec.ECDSAP384:
		key, err = ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	case spec.RSA2048:
		key, err = rsa.GenerateKey(rand.Reader, 2048)
	case spec.RSA3072:
		key, err = rsa.GenerateKey(rand.Reader, 3072)
	case spec.RSA4096:
		key, err = rsa.GenerateKey(rand.Reader, 4096)
	default:
		err = fmt.Errorf("key type %q is unknown to this release", kind)
	}
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, encode("PRIVATE KEY", der), err
}

// ParseKey reads a key that NewKey made.
func ParseKey(text []byte) (crypto.Signer, error) {
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, errors.New("it holds no PEM key")
	}
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return nil, err
	}
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("a %T cannot sign", key)
	}
	return signer, nil
}

// ParseCertificate reads the first certificate of a PEM text.
func ParseCertificate(text []byte) (*x509.Certificate, error) {
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, errors.New("it holds no PEM certificate")
	}
	return x509.ParseCertificate(block.Bytes)
}

// Pool returns the certificates of a PEM text. A damaged text trusts nobody.
func Pool(text string) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(text))
	return pool
}

func keyType(key crypto.PublicKey) spec.KeyType {
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		return spec.KeyType(fmt.Sprintf("ecdsa-p%d", key.Params().BitSize))
	case *rsa.PublicKey:
		return spec.KeyType(fmt.Sprintf("rsa-%d", key.N.BitLen()))
	}
	return "unknown"
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
