package artifact

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/ignitegen/ignitegen/internal/spec"
)

const copyBuffer = 256 << 10

func (c *Cache) idleTimeout() time.Duration {
	if c.IdleTimeout > 0 {
		return c.IdleTimeout
	}
	return DefaultIdleTimeout
}

// download makes one attempt to get from the partial file, if any, to the verified one.
func (c *Cache) download(ctx context.Context, a spec.Artifact) (err error) {
	file, err := os.OpenFile(c.workPath(a.SHA256, partial), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	part := &partFile{file: file, hash: sha256.New()}
	defer func() {
		_ = file.Close()
		resumable := errors.As(err, new(remoteError)) && part.size > 0
		if err != nil && !resumable {
			_ = os.Remove(file.Name())
		}
	}()
	if part.size, err = io.Copy(part.hash, file); err != nil {
		return err
	}
	// A process may have been killed with the last byte already written.
	if part.digest() != a.SHA256 {
		if err := c.fetch(ctx, a, part); err != nil {
			return err
		}
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return os.Rename(file.Name(), c.workPath(a.SHA256, verified))
}

// fetch appends the rest of the artifact to part, and checks the whole.
func (c *Cache) fetch(ctx context.Context, a spec.Artifact, part *partFile) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := time.AfterFunc(c.idleTimeout(), func() { cancel(fmt.Errorf("the server sent nothing for %s", c.idleTimeout())) })
	defer idle.Stop()

	response, err := c.request(ctx, a.URL, part.size)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if err := part.align(response); err != nil {
		return err
	}

	buffer := make([]byte, copyBuffer)
	for {
		idle.Reset(c.idleTimeout())
		n, readErr := response.Body.Read(buffer)
		idle.Stop() // A slow disk is not the server's silence.
		if err := part.append(buffer[:n]); err != nil {
			return err
		}
		if readErr == io.EOF {
			return part.verify(a.SHA256, response)
		}
		if readErr != nil {
			return remoteError{fmt.Errorf("cut off after %d bytes with sha256 %s, want %s: %w; check the network and the mirror",
				part.size, part.digest(), a.SHA256, readErr)}
		}
	}
}

func (c *Cache) request(ctx context.Context, rawURL string, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, rawURL, nil)
	if err != nil || request.URL.Host == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, errors.New("not an HTTP(S) URL; check mirror in cluster.yaml")
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := c.currentClient().Do(request)
	if err != nil {
		// The wrapper repeats the URL, and a redirect's may be signed.
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err
		}
		if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
			return nil, remoteError{fmt.Errorf("%w; name that authority's certificate under trust in cluster.yaml", err)}
		}
		return nil, remoteError{fmt.Errorf("%w; check that this machine can reach that host, or its proxy", err)}
	}
	return response, nil
}

// partFile is a download so far, with its running hash.
type partFile struct {
	file *os.File
	hash hash.Hash
	size int64
}

func (p *partFile) digest() string { return hex.EncodeToString(p.hash.Sum(nil)) }

func (p *partFile) append(data []byte) error {
	n, err := p.file.Write(data)
	p.hash.Write(data[:n])
	p.size += int64(n)
	return err
}

func (p *partFile) discard() error {
	p.hash.Reset()
	p.size = 0
	return p.file.Truncate(0)
}

// align makes the file end where the response's body begins.
func (p *partFile) align(response *http.Response) error {
	switch response.StatusCode {
	case http.StatusOK:
		return p.discard()
	case http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
		if strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", p.size)) {
			return nil
		}
		refused := remoteError{fmt.Errorf("the server cannot resume at byte %d; the next attempt starts over", p.size)}
		return errors.Join(refused, p.discard())
	default:
		return remoteError{fmt.Errorf("the server answered %d %s; check that it has this file",
			response.StatusCode, http.StatusText(response.StatusCode))}
	}
}

// verify discards a wrong file: there is no telling which of its bytes are good.
func (p *partFile) verify(want string, response *http.Response) error {
	got := p.digest()
	if got == want {
		return nil
	}
	remedy := "check that the server has the file that cluster.lock pins"
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		remedy = "the server sent an HTML page, so check the mirror and the proxy"
	}
	mismatch := remoteError{fmt.Errorf("%w: got %d bytes with sha256 %s, want %s; %s", ErrChecksum, p.size, got, want, remedy)}
	return errors.Join(mismatch, p.discard())
}
