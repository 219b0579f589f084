package artifact

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
)

// unpack extracts a .tar.gz into the empty directory dir, durably.
func unpack(ctx context.Context, archive, dir string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(bufio.NewReaderSize(file, copyBuffer))
	if err != nil {
		return fmt.Errorf("not a .tar.gz: %w; check the file that cluster.lock pins", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	entries := tar.NewReader(unzipped)
	for ctx.Err() == nil {
		header, err := entries.Next()
		if err == io.EOF {
			return checkAndSettle(root)
		}
		if err != nil {
			return fmt.Errorf("damaged archive: %w; check the file that cluster.lock pins", err)
		}
		if err := extract(root, header, entries); err != nil {
			return fmt.Errorf("unpacking: %w", err)
		}
	}
	return ctx.Err()
}

func refuse(name, reason string) error {
	return fmt.Errorf("%w: entry %q %s; check the file that cluster.lock pins", ErrUnsafeArchive, name, reason)
}

func extract(root *os.Root, header *tar.Header, body io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	name := path.Clean(header.Name)
	if !filepath.IsLocal(name) {
		return refuse(header.Name, "leaves its folder")
	}
	if escapes(root, path.Dir(name)) {
		return refuse(name, "lies behind a link that leaves its folder")
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(name, 0o755)
	case tar.TypeReg:
		return extractFile(root, name, header.Mode&0o111 != 0, body)
	case tar.TypeSymlink:
		if path.IsAbs(header.Linkname) || !filepath.IsLocal(path.Join(path.Dir(name), header.Linkname)) {
			return refuse(name, "links out of its folder")
		}
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		if target, err := root.Lstat(header.Linkname); err != nil || !target.Mode().IsRegular() {
			return refuse(name, "is a hard link to no file of this archive")
		}
		return root.Link(header.Linkname, name)
	default:
		return refuse(name, "is not a file, a folder or a link")
	}
}

// extractFile takes only "executable or not" from the archive: no owner, no setuid.
func extractFile(root *os.Root, name string, executable bool, body io.Reader) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return refuse(name, "appears twice")
	}
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, body); err != nil {
		return errors.Join(err, file.Close())
	}
	if executable {
		return settleAndClose(file, 0o755)
	}
	return settleAndClose(file, 0o644)
}

// checkAndSettle follows each link once all are there, because links that look
// harmless alone can lead out together. It also makes the folders durable.
func checkAndSettle(root *os.Root) error {
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Type() == fs.ModeSymlink && escapes(root, name):
			return refuse(name, "links out of its folder")
		case entry.IsDir():
			dir, err := root.Open(name)
			if err != nil {
				return err
			}
			return settleAndClose(dir, 0o755)
		default:
			return nil
		}
	})
}

// escapes reports whether root refuses to follow name. Package os exports no
// error for that, so a loop of links counts too.
func escapes(root *os.Root, name string) bool {
	_, err := root.Stat(name)
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}
