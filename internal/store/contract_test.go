package store_test

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ignitegen/ignitegen/internal/store"
)

func anybody(*http.Request, string) bool { return true }

func serve(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// eachStore runs a test against every Store. The directory does not exist yet.
func eachStore(t *testing.T, test func(t *testing.T, s store.Store, dir string)) {
	for name, open := range map[string]func(*testing.T, store.Dir) store.Store{
		"Dir":    func(_ *testing.T, d store.Dir) store.Store { return d },
		"Remote": func(t *testing.T, d store.Dir) store.Store { return store.NewRemote(serve(t, store.Serve(d, anybody))) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "store")
			test(t, open(t, store.Dir(dir)), dir)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantObject(t *testing.T, s store.Store, key, want string) store.ETag {
	t.Helper()
	data, tag, err := s.Get(t.Context(), key)
	if err != nil || string(data) != want || tag == store.Absent {
		t.Fatalf("Get(%q) = %q, tag %q, %v; want %q", key, data, tag, err, want)
	}
	return tag
}

func wantKeys(t *testing.T, s store.Store, prefix string, want ...string) {
	t.Helper()
	if got, err := s.List(t.Context(), prefix); err != nil || !slices.Equal(got, want) {
		t.Errorf("List(%q) = %q, %v; want %q", prefix, got, err, want)
	}
}

func TestObjectsComeBackAsTheyWerePut(t *testing.T) {
	for _, tt := range []struct{ name, key, data string }{
		{"a nested key", "backups/2/snapshot.age", "data"},
		{"an empty object", "hints", ""},
		{"bytes that are no text", "agents/a", "\x1f\x8b\x00\xff\r\n"},
		{"a key with a space", "backups/before upgrade", "data"},
		{"a key with a URL's own marks", "backups/a?b#c&d+e", "data"},
		{"a key with a percent sign", "backups/%2e%2e/100%", "data"},
		{"a key that is not ASCII", "backups/blåbær", "data"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, s store.Store, dir string) {
				must(t, s.Put(t.Context(), tt.key, []byte("an older and longer value")))
				must(t, s.Put(t.Context(), tt.key, []byte(tt.data)))
				wantObject(t, s, tt.key, tt.data)
				wantObject(t, store.Dir(dir), tt.key, tt.data)
				wantKeys(t, s, tt.key, tt.key)
			})
		})
	}
}

func TestAbsentObjects(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store, _ string) {
		absent := func(key string) {
			t.Helper()
			if data, tag, err := s.Get(t.Context(), key); !errors.Is(err, store.ErrNotFound) || tag != store.Absent || data != nil {
				t.Errorf("Get(%q) = %q, %q, %v; want ErrNotFound", key, data, tag, err)
			}
		}
		absent("reports/a")
		wantKeys(t, s, "")
		must(t, s.Put(t.Context(), "reports/a", nil))
		absent("reports/b")
		// A bucket has no folders.
		absent("reports")
		absent("reports/a/b")
	})
}

func TestList(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store, dir string) {
		for _, key := range []string{"reports/b", "revision", "reports/a", "reports-old"} {
			must(t, s.Put(t.Context(), key, nil))
		}
		must(t, os.WriteFile(filepath.Join(dir, "reports", ".c123"), []byte("a write that was killed"), 0o600))
		wantKeys(t, s, "", "reports-old", "reports/a", "reports/b", "revision")
		wantKeys(t, s, "reports/", "reports/a", "reports/b")
		wantKeys(t, s, "rev", "revision")
		wantKeys(t, s, "backups/")
	})
}

func TestPutIf(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store, _ string) {
		conflict := func(situation, key string, seen store.ETag) {
			t.Helper()
			if err := s.PutIf(t.Context(), key, []byte("wrong"), seen); !errors.Is(err, store.ErrConflict) {
				t.Errorf("%s: got %v; want ErrConflict", situation, err)
			}
		}
		must(t, s.PutIf(t.Context(), "founding", []byte("named"), store.Absent))
		conflict("made meanwhile", "founding", store.Absent)
		named := wantObject(t, s, "founding", "named")
		must(t, s.PutIf(t.Context(), "founding", []byte("founded"), named))
		conflict("changed meanwhile", "founding", named)
		conflict("gone meanwhile", "other", named)
		wantObject(t, s, "founding", "founded")
		wantKeys(t, s, "", "founding")
	})
}

func TestOneOfManyRacingWritersWins(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store, dir string) {
		// The first round makes the object, and the others replace it.
		seen := store.Absent
		for round := range 5 {
			winners := make(chan string, 8)
			var racers sync.WaitGroup
			for i := range cap(winners) {
				// The operator writes to the directory while machines go through s.
				through, claim := []store.Store{s, store.Dir(dir)}[i%2], strconv.Itoa(round*100+i)
				racers.Go(func() {
					if err := through.PutIf(t.Context(), "founding", []byte(claim), seen); err == nil {
						winners <- claim
					} else if !errors.Is(err, store.ErrConflict) {
						t.Error(err)
					}
				})
			}
			racers.Wait()
			if len(winners) != 1 {
				t.Fatalf("round %d has %d winners", round, len(winners))
			}
			seen = wantObject(t, s, "founding", <-winners)
		}
	})
}

func TestAReaderNeverSeesHalfAnObject(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store, _ string) {
		const size = 256 << 10
		must(t, s.Put(t.Context(), "revision", make([]byte, size)))
		var writer sync.WaitGroup
		defer writer.Wait()
		writer.Go(func() {
			for fill := range byte(10) {
				if err := s.Put(t.Context(), "revision", bytes.Repeat([]byte{fill}, size)); err != nil {
					t.Error(err)
				}
			}
		})
		for range 100 {
			data, _, err := s.Get(t.Context(), "revision")
			if err != nil || len(data) != size || bytes.Count(data, data[:1]) != size {
				t.Fatalf("read %d bytes, %v; want one whole object", len(data), err)
			}
		}
	})
}

func TestWhatIsNoKeyIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store, dir string) {
		outside := filepath.Join(filepath.Dir(dir), "outside")
		must(t, os.WriteFile(outside, []byte("private"), 0o600))
		must(t, s.Put(t.Context(), "a/b", nil))
		for _, key := range []string{"../outside", "a/../../outside", outside, "..", ".", "", "a/", "a//b", ".hidden", "a/.b", "a\nb", "a\x00b"} {
			_, _, getErr := s.Get(t.Context(), key)
			for _, err := range []error{getErr, s.Put(t.Context(), key, nil), s.PutIf(t.Context(), key, nil, store.Absent)} {
				if err == nil || !strings.Contains(err.Error(), "is not a key") {
					t.Errorf("key %q: got %v; want a refusal", key, err)
				}
			}
		}
		wantKeys(t, s, "../")
		wantKeys(t, s, "", "a/b")
		wantObject(t, store.Dir(filepath.Dir(dir)), "outside", "private")
	})
}

func TestOnlyItsOwnerCanReadTheDirectory(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store, dir string) {
		must(t, s.Put(t.Context(), "a/bundle", nil))
		for _, name := range []string{".", "a", "a/bundle"} {
			info, err := os.Stat(filepath.Join(dir, name))
			must(t, err)
			if info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has mode %s", name, info.Mode())
			}
		}
	})
}

func TestJSON(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store, _ string) {
		ctx := t.Context()
		if _, _, err := store.GetJSON[[]int](ctx, s, "list"); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("an absent object gives %v", err)
		}
		must(t, store.PutJSON(ctx, s, "list", []int{1}))
		list, tag, err := store.GetJSON[[]int](ctx, s, "list")
		must(t, err)
		must(t, store.PutJSONIf(ctx, s, "list", append(list, 2), tag))
		if err := store.PutJSONIf(ctx, s, "list", list, tag); !errors.Is(err, store.ErrConflict) {
			t.Errorf("a stale write gives %v", err)
		}
		wantObject(t, s, "list", "[1,2]")

		must(t, s.Put(ctx, "list", []byte("[1,")))
		if _, _, err := store.GetJSON[[]int](ctx, s, "list"); err == nil || !strings.Contains(err.Error(), "list in the store is damaged") {
			t.Errorf("a damaged object gives %v", err)
		}
	})
}
