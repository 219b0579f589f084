package main

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/ignitegen/ignitegen/internal/release/upstream"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// tree is the directory of a mirror.
type tree string

// content writes a file's bytes.
type content func(io.Writer) error

// sumsFormat words a checksum file as one upstream project does.
type sumsFormat func(digest, name string) string

func digestAlone(digest, _ string) string { return digest }

func digestAndName(digest, name string) string { return digest + "  " + name + "\n" }

// clearSigned has the shape of a PGP clear-signed list, but no signature.
func clearSigned(digest, name string) string {
	return "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n" + digestAndName(digest, name) +
		"-----BEGIN PGP SIGNATURE-----\nComment: built from source by tools/mirror, and not signed\n\n" +
		"-----END PGP SIGNATURE-----\n"
}

// publish writes a file and its checksum file.
func (t tree) publish(file upstream.File, format sumsFormat, body content) error {
	hash := sha256.New()
	if err := t.write(file.URL, func(w io.Writer) error { return body(io.MultiWriter(w, hash)) }); err != nil {
		return err
	}
	return t.write(file.SumsURL, text(format(fmt.Sprintf("%x", hash.Sum(nil)), path.Base(file.URL))))
}

func (t tree) write(url string, body content) error {
	name := spec.Artifact{URL: url}.Via(string(t)).URL
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	// Executable, so that kubectl and kubeadm can be run where they lie.
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	return errors.Join(body(file), file.Sync(), file.Close())
}

func text(s string) content {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func copyOf(name string) content {
	return func(w io.Writer) error {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		_, err = io.Copy(w, file)
		return errors.Join(err, file.Close())
	}
}

// entry is one member of a tar archive.
type entry struct {
	header tar.Header
	data   []byte
}

func directory(name string, mode int64) entry {
	return entry{header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}}
}

func regular(name string, mode int64, data []byte) entry {
	return entry{header: tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(data))}, data: data}
}

// tarOf records no time and no owner, so equal entries give equal bytes.
func tarOf(entries []entry) content {
	return func(w io.Writer) error {
		archive := tar.NewWriter(w)
		for _, e := range entries {
			e.header.ModTime = time.Unix(0, 0)
			if err := archive.WriteHeader(&e.header); err != nil {
				return err
			}
			if _, err := archive.Write(e.data); err != nil {
				return err
			}
		}
		return archive.Close()
	}
}

func gzipped(body content) content {
	return func(w io.Writer) error {
		zipper := gzip.NewWriter(w)
		return errors.Join(body(zipper), zipper.Close())
	}
}
