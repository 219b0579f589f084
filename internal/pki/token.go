package pki

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const tokenContext = "ignitegen token\x00"

// Token lets one machine into a pool. It is made offline from the bundle, and etcd records its use.
type Token struct {
	Pool string
	// ID becomes the machine's id.
	ID      string
	Expires time.Time
	// Root is the KeyDigest of the cluster's root certificate, by which the machine knows its servers.
	Root string

	seal string
}

var tokenShape = regexp.MustCompile(`^ign1\.([a-z0-9-]+)\.([0-9a-f]{16})\.(\d{1,12})\.([0-9a-f]{64})\.([0-9a-f]{32})$`)

// NewMachineID returns an id for a token.
func NewMachineID() string { return fmt.Sprintf("%x", random(8)) }

// NewToken returns a token's text, which needs no quotes in a shell.
func (b *Bundle) NewToken(pool, id string, expires time.Time) (string, error) {
	root, err := b.RootDigest()
	if err != nil {
		return "", err
	}
	token := Token{Pool: pool, ID: id, Expires: expires, Root: root}
	return token.claims() + "." + b.seal(token), nil
}

func (t Token) claims() string {
	return fmt.Sprintf("ign1.%s.%s.%d.%s", t.Pool, t.ID, t.Expires.Unix(), strings.TrimPrefix(t.Root, digestPrefix))
}

func (b *Bundle) seal(t Token) string {
	mac := hmac.New(sha256.New, []byte(b.Root.Key))
	mac.Write([]byte(tokenContext + t.claims()))
	return fmt.Sprintf("%.16x", mac.Sum(nil))
}

// ParseToken reads a token without checking it. Its error quotes nothing of the text.
func ParseToken(text string) (Token, error) {
	parts := tokenShape.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Token{}, errors.New("the token is cut short or mistyped: copy all of it from `ignitegen token`")
	}
	expires, err := strconv.ParseInt(parts[3], 10, 64)
	return Token{Pool: parts[1], ID: parts[2], Expires: time.Unix(expires, 0), Root: digestPrefix + parts[4], seal: parts[5]}, err
}

// CheckToken returns the token, if this bundle made it and it has not expired.
func (b *Bundle) CheckToken(text string, now time.Time) (Token, error) {
	token, err := ParseToken(text)
	switch {
	case err != nil:
		return Token{}, err
	case !hmac.Equal([]byte(token.seal), []byte(b.seal(token))):
		return Token{}, errors.New("the token is not this cluster's, or was changed: get one from `ignitegen token`")
	case now.After(token.Expires):
		return Token{}, fmt.Errorf("the token expired at %s, and the server's clock says %s: get a new one from `ignitegen token`",
			token.Expires.UTC().Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	}
	return token, nil
}

// RootDigest is the KeyDigest of the root certificate.
func (b *Bundle) RootDigest() (string, error) {
	root, err := ParseCertificate([]byte(b.Root.Certificate))
	if err != nil {
		return "", fmt.Errorf("%w: its root certificate: %w", errDamaged, err)
	}
	return KeyDigest(root), nil
}

// OperatorCertificate shows the control service that its caller holds the bundle.
func (b *Bundle) OperatorCertificate() (tls.Certificate, error) {
	key, err := ParseKey([]byte(b.Root.Key))
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%w: its root key: %w", errDamaged, err)
	}
	return MachineCertificate("operator", key)
}
