package ec2meta_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ignitegen/ignitegen/internal/provider/ec2meta"
)

const ttlHeader = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"

// service takes IMDSv2 only, and has an instance-id.
type service struct {
	// A status other than zero answers every request of its kind.
	tokenStatus, valueStatus int
	// The first reads get 404.
	absentFor int32
	onRead    func(count int32)

	// Only the token with this number is valid.
	token                    atomic.Int32
	issued, reads, tokenless atomic.Int32
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPut && r.URL.Path == "/latest/api/token" {
		if s.tokenStatus != 0 {
			http.Error(w, "an error page", s.tokenStatus)
			return
		}
		s.issued.Add(1)
		w.Header().Set(ttlHeader, r.Header.Get(ttlHeader))
		_, _ = io.WriteString(w, strconv.Itoa(int(s.token.Add(1))))
		return
	}
	token := r.Header.Get("X-Aws-Ec2-Metadata-Token")
	if token == "" {
		s.tokenless.Add(1)
	}
	if token != strconv.Itoa(int(s.token.Load())) {
		http.Error(w, "Unauthorized", http.StatusUnauthorized)
		return
	}
	count := s.reads.Add(1)
	if s.onRead != nil {
		s.onRead(count)
	}
	switch {
	case s.valueStatus != 0:
		http.Error(w, "an error page", s.valueStatus)
	case count <= s.absentFor || r.URL.Path != "/latest/meta-data/instance-id":
		http.NotFound(w, r)
	default:
		_, _ = io.WriteString(w, "i-0123\n")
	}
}

func serve(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func wantID(t *testing.T, read func(context.Context, string) (string, error)) {
	t.Helper()
	if got, err := read(t.Context(), "instance-id"); got != "i-0123" || err != nil {
		t.Fatalf("got %q, %v; want i-0123", got, err)
	}
}

func TestATokenIsKeptUntilItExpires(t *testing.T) {
	t.Parallel()
	var s service
	client := ec2meta.New(serve(t, &s))
	wantID(t, client.Optional)
	wantID(t, client.Optional)
	s.token.Add(1)
	wantID(t, client.Optional)
	if s.issued.Load() != 2 || s.tokenless.Load() != 0 {
		t.Errorf("%d tokens and %d reads without one; want 2 and 0", s.issued.Load(), s.tokenless.Load())
	}
}

func TestAnErrorIsNeitherAValueNorAbsence(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]*service{
		"every token is turned down": {valueStatus: http.StatusUnauthorized},
		"the read is forbidden":      {valueStatus: http.StatusForbidden},
		"the service fails":          {valueStatus: http.StatusInternalServerError},
		"tokens are forbidden":       {tokenStatus: http.StatusForbidden},
		"the 404 is the token's":     {tokenStatus: http.StatusNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got, err := ec2meta.New(serve(t, s)).Optional(t.Context(), "instance-id")
			if got != "" || err == nil || !strings.Contains(err.Error(), "instance-id") {
				t.Errorf("got %q, %v; want an error that names the path", got, err)
			}
			if s.tokenless.Load() != 0 {
				t.Error("it fell back to IMDSv1")
			}
		})
	}
}

func TestARequiredPathIsAwaited(t *testing.T) {
	wantID(t, ec2meta.New(serve(t, &service{absentFor: 5})).Required)
}

func TestARequiredPathThatNeverComesIsNamed(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	s := &service{onRead: func(count int32) {
		if count == 3 {
			giveUp()
		}
	}}
	got, err := ec2meta.New(serve(t, s)).Required(ctx, "local-ipv4")
	if got != "" || err == nil || !strings.Contains(err.Error(), "local-ipv4: the metadata service has no such value") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnOptionalPathIsAbsentAtOnce(t *testing.T) {
	var s service
	got, err := ec2meta.New(serve(t, &s)).Optional(t.Context(), "public-ipv4")
	if got != "" || err != nil || s.reads.Load() != 1 {
		t.Errorf("got %q, %v after %d reads; want nothing after one", got, err, s.reads.Load())
	}
}

func TestTheEnvironmentCannotDivertMetadata(t *testing.T) {
	decoy := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("%s %s went astray", r.Method, r.URL)
		w.WriteHeader(http.StatusBadRequest)
	}))
	t.Setenv("HTTP_PROXY", decoy)
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", decoy)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")

	// Go sends neither 127.0.0.1 nor localhost to a proxy, but misses this spelling.
	endpoint := strings.Replace(serve(t, &service{}), "127.0.0.1", "LOCALHOST", 1)
	if proxy, _ := http.ProxyFromEnvironment(httptest.NewRequestWithContext(t.Context(), http.MethodGet, endpoint, nil)); proxy == nil {
		t.Fatal("an ordinary client would use no proxy here either, so this would prove nothing")
	}
	wantID(t, ec2meta.New(endpoint).Optional)
}
