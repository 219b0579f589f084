package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// keyPath names a value in a file, such as pools[1].labels["tier"].
// The whole file is the empty path.
type keyPath string

func (p keyPath) field(name string) keyPath {
	if p == "" {
		return keyPath(name)
	}
	return p + "." + keyPath(name)
}

func (p keyPath) item(index int) keyPath   { return keyPath(fmt.Sprintf("%s[%d]", p, index)) }
func (p keyPath) entry(key string) keyPath { return keyPath(fmt.Sprintf("%s[%q]", p, key)) }

// parent may stop at a dot inside a quoted key. That path names nothing, so
// those who climb to the top pass over it.
func (p keyPath) parent() keyPath { return p[:max(0, strings.LastIndexAny(string(p), ".["))] }

var subscripts = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)

// general drops the subscripts: pools[1].count becomes pools[].count.
func (p keyPath) general() keyPath { return keyPath(subscripts.ReplaceAllString(string(p), "[]")) }

func (p keyPath) String() string { return cmp.Or(string(p), "the file") }

type position struct{ line, column int }

var fileStart = position{1, 1}

// source remembers what a file says and where, as opposed to what the defaults add.
type source struct {
	file string
	// keys are the fields typed, parents first. Keys of the user's choosing, such as labels, are not among them.
	keys    []typedKey
	values  map[keyPath]position
	trusted trusted
}

type typedKey struct {
	path keyPath
	at   position
}

func (s *source) typed(path keyPath) bool {
	_, found := s.values[path]
	return found
}

// locate finds a value or, if it is absent, the nearest section that should hold it.
func (s *source) locate(path keyPath) position {
	for ; path != ""; path = path.parent() {
		if at, found := s.values[path]; found {
			return at
		}
	}
	return fileStart
}

// report collects a file's problems. It takes one for each value, and none for
// what lies inside a faulty value, so that one mistake is told once.
type report struct {
	*source
	problems []Problem
	told     map[Problem]bool
	faulty   map[keyPath]bool
}

func newReport(file string) *report {
	return reportOn(&source{file: file, values: map[keyPath]position{}})
}

func reportOn(s *source) *report {
	return &report{source: s, told: map[Problem]bool{}, faulty: map[keyPath]bool{}}
}

// sound reports whether other checks may rely on these values.
func (r *report) sound(paths ...keyPath) bool {
	for _, path := range paths {
		for ; path != ""; path = path.parent() {
			if r.faulty[path] {
				return false
			}
		}
	}
	return !r.faulty[""]
}

// add records a problem with the value at path.
func (r *report) add(path keyPath, what, cause, fix string) {
	if r.sound(path) {
		r.faulty[path] = true
		r.addAt(r.locate(path), what, cause, fix)
	}
}

func (r *report) addAt(at position, what, cause, fix string) {
	problem := Problem{File: r.file, Line: at.line, Column: at.column, What: what, Cause: cause, Fix: fix}
	// An anchor's mistake comes up again at each of its aliases, under another path.
	mistake := problem
	mistake.What = string(keyPath(what).general())
	if !r.told[mistake] {
		r.told[mistake] = true
		r.problems = append(r.problems, problem)
	}
}

// missing records that a required key is absent.
func (r *report) missing(path keyPath, cause, fix string) {
	r.add(path, path.String()+" is missing", cause, fix)
}

// wrong records a problem that shows the value, which must not be a secret.
func (r *report) wrong(path keyPath, value, cause, fix string) {
	r.add(path, fmt.Sprintf("%s is %s", path, quote(value)), cause, fix)
}

// err returns an *Invalid, or nil if there is no problem.
func (r *report) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return &Invalid{Problems: r.problems}
}
