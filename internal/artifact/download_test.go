package artifact

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ignitegen/ignitegen/internal/spec"
)

var secondHalf = fmt.Sprintf("bytes=%d-", len(payload)/2)

func TestBadBodyIsReportedThenRetried(t *testing.T) {
	page := []byte("<html><body>Sign in to continue</body></html>")
	flipped := bytes.Clone(payload)
	flipped[1000]++
	tests := []struct {
		name      string
		bad       http.HandlerFunc
		want      []string
		mismatch  bool
		nextRange string
	}{
		{name: "connection closes halfway", bad: sendsHalf, nextRange: secondHalf,
			want: []string{digestOf(payload[:len(payload)/2]), digestOf(payload)}},
		{name: "HTML error page", bad: sends(page), mismatch: true, want: []string{digestOf(page), digestOf(payload), "HTML"}},
		{name: "one byte differs", bad: sends(flipped), mismatch: true, want: []string{digestOf(flipped), digestOf(payload)}},
		{name: "not there yet", bad: answers(http.StatusNotFound), want: []string{"404"}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			server, url := serve(t, tt.bad, sends(payload))
			c, item := newCache(t), plainItem(url)
			err := c.Install(oneAttempt(t, c), item)
			wantError(t, err, append(tt.want, item.Artifact.URL)...)
			if errors.Is(err, ErrChecksum) != tt.mismatch || !errors.Is(err, context.Canceled) {
				t.Errorf("error = %v; want the context's end, and ErrChecksum: %t", err, tt.mismatch)
			}
			if exists(InstallDir(c.Dir, item.Artifact)) {
				t.Error("a bad download was installed")
			}

			must(t, c.Install(oneAttempt(t, c), item))
			wantInstalled(t, c, item)
			if got, want := server.requests(), []string{"", tt.nextRange}; !slices.Equal(got, want) {
				t.Errorf("ranges = %q; want %q", got, want)
			}
		})
	}
}

func TestResuming(t *testing.T) {
	ignoresRange := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(payload) }
	wrongRange := func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Range", "bytes=7-")
		sends(payload)(w, r)
	}
	tests := []struct {
		name       string
		second     http.HandlerFunc
		wantRanges []string
	}{
		{"server resumes", sends(payload), []string{"", secondHalf}},
		{"server starts over", ignoresRange, []string{"", secondHalf}},
		{"an error keeps what has arrived", answers(http.StatusBadGateway), []string{"", secondHalf, secondHalf}},
		{"server sends another range", wrongRange, []string{"", secondHalf, ""}},
		{"server's file is shorter", sends(payload[:10]), []string{"", secondHalf, ""}},
		{"the rest is another file's", sends(bytes.ToUpper(payload)), []string{"", secondHalf, ""}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			server, url := serve(t, sendsHalf, tt.second, sends(payload))
			c, item := newCache(t), plainItem(url)
			must(t, c.Install(deadline(t), item))
			wantInstalled(t, c, item)
			if got := server.requests(); !slices.Equal(got, tt.wantRanges) {
				t.Errorf("ranges = %q; want %q", got, tt.wantRanges)
			}
		})
	}
}

func hangs(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestSilenceIsGivenUpAndRetried(t *testing.T) {
	tests := map[string]http.HandlerFunc{
		"before the headers": hangs,
		"after the headers": func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			hangs(w, r)
		},
		"halfway": func(w http.ResponseWriter, r *http.Request) {
			sendsHalf(w, r)
			hangs(w, r)
		},
	}
	for name, silent := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := newCache(t)
				_, url := serveInMemory(t, c, silent, sends(payload))
				var reported error
				c.OnRetry = func(_ string, err error) { reported = errors.Join(reported, err) }
				must(t, c.Install(deadline(t), plainItem(url)))
				wantInstalled(t, c, plainItem(url))
				wantError(t, reported, "sent nothing for 15s")
			})
		})
	}
}

func TestSlowDripFinishes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t)
		_, url := serveInMemory(t, c, func(w http.ResponseWriter, _ *http.Request) {
			for drop := range slices.Chunk(payload, 512) {
				time.Sleep(DefaultIdleTimeout - time.Second)
				_, _ = w.Write(drop)
				_ = http.NewResponseController(w).Flush()
			}
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		c.OnRetry = func(string, error) { cancel() }
		must(t, c.Install(ctx, plainItem(url)))
		wantInstalled(t, c, plainItem(url))
	})
}

func TestMirrorDownForTwoMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t)
		_, url := serveInMemory(t, c, sends(payload))
		back, connect := time.Now().Add(2*time.Minute), c.dial
		c.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			if time.Now().Before(back) {
				return nil, syscall.ECONNREFUSED
			}
			return connect(ctx, network, address)
		}
		reports := 0
		c.OnRetry = func(string, error) { reports++ }
		ctx, cancel := context.WithDeadline(t.Context(), back.Add(3*time.Second))
		defer cancel()
		must(t, c.Install(ctx, plainItem(url)))
		wantInstalled(t, c, plainItem(url))
		if reports < 60 || reports > 120 {
			t.Errorf("%d attempts in two minutes; want one every second or two", reports)
		}
	})
}

func TestDeadlineKeepsTheLastRealCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t)
		_, url := serveInMemory(t, c, answers(http.StatusServiceUnavailable), hangs)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		wantError(t, c.Install(ctx, plainItem(url)), "503", "deadline exceeded")
	})
}

func TestProxyFromEnvironment(t *testing.T) {
	for noProxy, wantProxied := range map[string]bool{"": true, ".invalid": false} {
		t.Run("NO_PROXY="+noProxy, func(t *testing.T) {
			var asked string
			_, proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
				asked = r.RequestURI
				sends(payload)(w, r)
			})
			t.Setenv("HTTP_PROXY", proxy)
			t.Setenv("NO_PROXY", noProxy)
			t.Setenv("no_proxy", "")
			c, item := newCache(t), plainItem("http://mirror.invalid")
			c.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
				if "http://"+address != proxy {
					return nil, errors.New("went straight to " + address)
				}
				return new(net.Dialer).DialContext(ctx, network, address)
			}
			err := c.Install(oneAttempt(t, c), item)
			if !wantProxied {
				wantError(t, err, "went straight to mirror.invalid:80")
			} else if err != nil || asked != item.Artifact.URL {
				t.Errorf("the proxy was asked for %q, error %v; want %q", asked, err, item.Artifact.URL)
			}
		})
	}
}

func TestContentEncodingIsNotUndone(t *testing.T) {
	archive := tarGz(t, file("etcd", 0o755))
	_, url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(archive)
	})
	c := newCache(t)
	must(t, c.Prefetch(oneAttempt(t, c), spec.Artifact{URL: url, SHA256: digestOf(archive)}))
}

func TestErrorsHoldNoCredential(t *testing.T) {
	_, url := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	c, item := newCache(t), plainItem(strings.Replace(url, "//", "//MARKER:MARKER@", 1))
	item.Artifact.URL += "?signature=MARKER"
	ctx, cancel := context.WithCancel(deadline(t))
	defer cancel()
	var reported string
	c.OnRetry = func(url string, _ error) { reported = url; cancel() }
	err := c.Install(ctx, item)
	wantError(t, err, url+"/kubelet")
	if text := fmt.Sprint(reported, err); strings.Contains(text, "MARKER") {
		t.Errorf("a credential shows in %q", text)
	}
}
