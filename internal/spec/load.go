package spec

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Format is the version of cluster.yaml that this release reads.
const Format = 1

// Load reads the spec at path, as Parse does, and the files under trust.
func Load(path string, snippets ...SnippetCheck) (*Spec, error) {
	data, err := readLimited(path, "run `ignitegen init` to write one, or name another file with -f")
	if err != nil {
		return nil, err
	}
	s, err := Parse(path, data, snippets...)
	if err != nil {
		return nil, err
	}
	s.source.trusted = readTrust(filepath.Dir(path), s.Trust)
	return s, nil
}

// Parse returns a valid spec with its defaults filled in, or an *Invalid that
// places its problems in filename.
func Parse(filename string, data []byte, snippets ...SnippetCheck) (*Spec, error) {
	r := newReport(filename)
	root := readTree(r, data)
	if root == nil || !readableFormat(r, root, Format) {
		return nil, r.err()
	}
	s := &Spec{source: r.source}
	decode(r, root, s)
	s.fillDefaults()
	validate(r, s)
	for _, check := range snippets {
		check.run(r, s)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return s, nil
}

// readableFormat comes before decoding, since a newer format's keys would all look like mistakes.
func readableFormat(r *report, root *node, newest int) bool {
	typed := root.get("version")
	if typed == nil {
		return true
	}
	format, err := readWholeNumber(typed.text)
	if err != nil || format <= newest {
		return true
	}
	r.addAt(typed.at, fmt.Sprintf("the file has format version %d", format),
		fmt.Sprintf("it is for a newer ignitegen; this one reads version %d", newest), "upgrade ignitegen")
	return false
}

// readLimited reads just enough of a file to tell that it is too large.
func readLimited(path, remedyIfAbsent string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w\n  fix:   %s", path, fs.ErrNotExist, remedyIfAbsent)
	}
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(file, maxBytes+1))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("%w\n  fix:   check that it is a file, and that you may read it", err)
	}
	return data, nil
}
