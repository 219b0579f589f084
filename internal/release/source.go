package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/ignitegen/ignitegen/internal/spec"
)

// ErrUnreachable is in an error when upstream or the mirror gave no answer at all.
var ErrUnreachable = errors.New("no answer")

const (
	requestTimeout = 30 * time.Second
	maxTextSize    = 1 << 20
	maxRedirects   = 10
)

// source reads small files from upstream, or from their place in a mirror.
type source struct {
	// mirror is a URL, a directory, or empty for upstream.
	mirror    string
	directory bool
	// byFlag is set where the user names the mirror with a flag, not in a spec.
	byFlag    bool
	transport http.RoundTripper
}

func newSource(r Request) *source {
	src := &source{mirror: r.Spec.Mirror, transport: cmp.Or(r.Transport, http.DefaultTransport)}
	src.directory = src.mirror != "" && !strings.Contains(src.mirror, "://")
	if src.directory && !filepath.IsAbs(src.mirror) {
		src.mirror = filepath.Join(r.SpecDir, src.mirror)
	}
	return src
}

func failure(place string, cause error, remedy string) error {
	return fmt.Errorf("cannot use %s\n  cause: %w\n  fix:   %s", place, cause, remedy)
}

func (s *source) locate(upstreamURL string) string {
	return spec.Artifact{URL: upstreamURL}.Via(s.mirror).URL
}

// place is locate for messages.
func (s *source) place(upstreamURL string) string {
	if s.directory {
		return s.locate(upstreamURL)
	}
	return redact(s.locate(upstreamURL))
}

func redact(location string) string {
	if u, err := url.Parse(location); err == nil && u.User != nil {
		u.User = nil
		return u.String()
	}
	return location
}

// checkServer is the remedy for a server that is silent or talks nonsense.
func (s *source) checkServer() string {
	switch {
	case s.byFlag && s.mirror == "":
		return "check the network; where upstream cannot be reached, give --mirror URL"
	case s.byFlag:
		return "check --mirror, and that it is laid out as docs/lock.md says"
	case s.mirror == "":
		return "check the network and HTTPS_PROXY; where upstream cannot be reached, set `mirror` in the spec"
	}
	return "check `mirror` in the spec, and that it is laid out as docs/lock.md says"
}

func (s *source) read(ctx context.Context, upstreamURL string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := s.open(ctx, s.locate(upstreamURL))
	if errors.Is(err, os.ErrNotExist) {
		remedy := "check that this version has been released, for this architecture"
		if _, gone := os.Stat(s.mirror); s.directory && gone != nil {
			remedy = "there is no directory " + s.mirror + ": correct `mirror`, which is relative to the spec"
		} else if s.mirror != "" {
			remedy = "add it to the mirror, or ask for a version and architecture that the mirror has"
		}
		return "", failure(s.place(upstreamURL), err, remedy)
	}
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(body, maxTextSize+1))
		_ = body.Close()
	}
	if err == nil && len(data) > maxTextSize {
		err = errors.New("it is over 1 MB, too large for a checksum or a version")
	}
	if err != nil {
		return "", failure(s.place(upstreamURL), err, s.checkServer())
	}
	return string(data), nil
}

func (s *source) open(ctx context.Context, location string) (io.ReadCloser, error) {
	if s.directory {
		file, err := os.Open(location)
		return file, errors.Unwrap(err) // The caller names the path.
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	client := http.Client{Transport: s.transport, CheckRedirect: checkRedirect}
	response, err := client.Do(request)
	if err != nil && response != nil {
		return nil, errors.Unwrap(err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	_ = response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("%w (404)", os.ErrNotExist)
	}
	return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
}

// checkRedirect keeps to HTTPS, which is all that vouches for a checksum.
func checkRedirect(next *http.Request, via []*http.Request) error {
	if via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("it redirects from HTTPS to plain HTTP")
	}
	if len(via) >= maxRedirects {
		return errors.New("it redirects too often")
	}
	return nil
}

// imageDigest asks the registry for the digest of an image's index, which covers every architecture.
func (s *source) imageDigest(ctx context.Context, image string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	tag, err := name.NewTag(image)
	if err != nil {
		return "", err
	}
	found, err := remote.Get(tag, remote.WithContext(ctx), remote.WithTransport(s.transport))
	if _, silent := errors.AsType[*url.Error](err); silent {
		err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if err == nil && !found.MediaType.IsIndex() {
		err = fmt.Errorf("the registry sent %q, not an image index", found.MediaType)
	}
	if err != nil {
		return "", failure(image, err, s.checkServer())
	}
	return found.Digest.String(), nil
}
