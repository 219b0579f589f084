package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ignitegen/ignitegen/internal/spec"
)

func file(name string, mode int64) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(payload))}
}

func symlink(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

func hardLink(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
}

// tarGz packs the headers, each file holding the payload.
func tarGz(t *testing.T, headers ...tar.Header) []byte {
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipper)
	for _, header := range headers {
		must(t, entries.WriteHeader(&header))
		_, err := entries.Write(payload[:header.Size])
		must(t, err)
	}
	must(t, errors.Join(entries.Close(), zipper.Close()))
	return archive.Bytes()
}

func serveArchive(t *testing.T, archive []byte) Item {
	_, url := serve(t, sends(archive))
	return Item{Name: "etcd", Archive: true, Artifact: spec.Artifact{URL: url + "/etcd.tar.gz", SHA256: digestOf(archive)}}
}

func TestArchiveKeepsItsPathsAndLosesItsPrivileges(t *testing.T) {
	item := serveArchive(t, tarGz(t,
		tar.Header{Typeflag: tar.TypeDir, Name: "./", Mode: 0o777},
		file("./README", 0o666), file("bin/etcd", 0o6777),
		symlink("bin/soft", "../bin/etcd"), hardLink("hard", "./bin/etcd")))
	c := newCache(t)
	defer syscall.Umask(syscall.Umask(0o077))
	must(t, c.Install(deadline(t), item))

	digest, dir := item.Artifact.SHA256, InstallDir(c.Dir, item.Artifact)
	wantFiles(t, c, digest+"/README", digest+"/bin/etcd", digest+"/bin/soft", digest+"/hard")
	for name, mode := range map[string]fs.FileMode{".": fs.ModeDir | 0o755, "bin": fs.ModeDir | 0o755, "README": 0o644, "bin/etcd": 0o755} {
		wantMode(t, filepath.Join(dir, name), mode)
	}
	for _, name := range []string{"bin/etcd", "bin/soft", "hard"} {
		if data, err := os.ReadFile(filepath.Join(dir, name)); !bytes.Equal(data, payload) {
			t.Errorf("%s differs from the payload (error: %v)", name, err)
		}
	}
}

func TestUnsafeArchiveIsRefused(t *testing.T) {
	outside := t.TempDir()
	victim := filepath.Join(outside, "victim")
	must(t, os.WriteFile(victim, nil, 0o600))
	tests := map[string][]tar.Header{
		"parent path":                 {file("../out", 0o644)},
		"parent path in the middle":   {file("a/../../out", 0o644)},
		"absolute path":               {file(victim, 0o644)},
		"absolute symlink":            {symlink("out", outside), file("out/victim", 0o644)},
		"relative symlink":            {symlink("a/out", "../..")},
		"two symlinks together":       {symlink("out", "here/.."), symlink("here", ".")},
		"a file behind two symlinks":  {symlink("here", "."), symlink("out", "here/.."), file("out/file", 0o644)},
		"symlink made through a link": {symlink("here", "."), symlink("here/out", "../missing")},
		"hard link to the outside":    {hardLink("out", victim)},
		"hard link to the parent":     {hardLink("out", "../../../x")},
		"hard link moves a symlink":   {symlink("a/up", ".."), hardLink("out", "a/up")},
		"file over a symlink":         {symlink("twice", "good"), file("twice", 0o644)},
		"device":                      {{Typeflag: tar.TypeChar, Name: "null", Devmajor: 1, Devminor: 3}},
		"named pipe":                  {{Typeflag: tar.TypeFifo, Name: "pipe"}},
	}
	for name, headers := range tests {
		t.Run(name, func(t *testing.T) {
			c := newCache(t)
			item := serveArchive(t, tarGz(t, append([]tar.Header{file("good", 0o755)}, headers...)...))
			err := c.Install(deadline(t), item)
			if !errors.Is(err, ErrUnsafeArchive) {
				t.Errorf("error = %v; want ErrUnsafeArchive", err)
			}
			wantError(t, err, item.Artifact.URL)
			wantFiles(t, c, ".work/"+item.Artifact.SHA256+".verified")
			if data, err := os.ReadFile(victim); len(data) > 0 || err != nil {
				t.Errorf("a file outside was touched (error: %v)", err)
			}
		})
	}
}

func TestArchiveIsVerifiedBeforeItIsRead(t *testing.T) {
	item := serveArchive(t, tarGz(t, file("../out", 0o755)))
	item.Artifact.SHA256 = digestOf(payload)
	c := newCache(t)
	if err := c.Install(oneAttempt(t, c), item); !errors.Is(err, ErrChecksum) {
		t.Errorf("error = %v; want ErrChecksum", err)
	}
	wantFiles(t, c)
}

func TestDamagedArchiveInstallsNothing(t *testing.T) {
	whole := tarGz(t, file("a", 0o755), file("b", 0o755))
	for want, archive := range map[string][]byte{"not a .tar.gz": payload, "unexpected EOF": whole[:len(whole)*3/4]} {
		c, item := newCache(t), serveArchive(t, archive)
		wantError(t, c.Install(deadline(t), item), want)
		wantFiles(t, c, ".work/"+item.Artifact.SHA256+".verified")
	}
}
