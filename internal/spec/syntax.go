package spec

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBytes limits a file, both as typed and with its aliases expanded.
const maxBytes = 1 << 20

var conflictMarker = regexp.MustCompile(`(?m)^(<{7}|>{7})( |$)`)

// readTree parses a file of one YAML document. It returns nil, having reported
// why, if there is nothing to decode.
func readTree(r *report, data []byte) *node {
	text, ok := readText(r, data)
	if !ok {
		return nil
	}
	tokens := lexer.Tokenize(text)
	if !withinShapeLimits(r, tokens) {
		return nil
	}
	// Repeated keys are found later, so that they do not hide other problems.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		reportSyntax(r, text, err)
		return nil
	}
	body := onlyDocument(r, file)
	if body == nil {
		return nil
	}
	return resolve(r, body)
}

func readText(r *report, data []byte) (text string, ok bool) {
	if len(data) > maxBytes {
		r.addAt(fileStart, "the file is larger than 1 MB",
			"every machine keeps a copy, so its size is limited",
			"check that this is the right file, and have machines download large content")
		return "", false
	}
	data, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		r.addAt(endOf(data), "the file is not UTF-8 text",
			"it holds a byte from another encoding", "save the file as UTF-8")
		return "", false
	}
	// The parser miscounts lines that end in CRLF.
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	if marker := conflictMarker.FindIndex(data); marker != nil {
		r.addAt(endOf(data[:marker[0]]), "the file holds git conflict markers",
			"a merge was left unfinished", "keep one side of the conflict, and delete the markers")
		return "", false
	}
	return string(data), true
}

func endOf(text []byte) position {
	lastLine := text[bytes.LastIndexByte(text, '\n')+1:]
	return position{bytes.Count(text, []byte("\n")) + 1, len(bytes.Runes(lastLine)) + 1}
}

func positionOf(t *token.Token) position {
	if t == nil || t.Position == nil {
		return fileStart
	}
	return position{max(1, t.Position.Line), max(1, t.Position.Column)}
}

func reportSyntax(r *report, text string, err error) {
	at, cause := fileStart, err.Error()
	// The full message quotes the lines around, which may hold a secret.
	if located, ok := errors.AsType[yaml.Error](err); ok {
		at, cause = positionOf(located.GetToken()), located.GetMessage()
	}
	if lines := strings.Split(text, "\n"); at.line <= len(lines) {
		if line := lines[at.line-1]; strings.HasPrefix(strings.TrimLeft(line, " "), "\t") {
			r.addAt(position{at.line, strings.IndexByte(line, '\t') + 1}, "the line is indented with a tab",
				"YAML allows only spaces for indentation", "replace the tabs with spaces")
			return
		}
	}
	r.addAt(at, "the file is not valid YAML", cause,
		`check the indentation, brackets and quotes here and just above; quote text that holds ": " or starts with a sign such as * or @`)
}

func onlyDocument(r *report, file *ast.File) ast.Node {
	var bodies []ast.Node
	for _, document := range file.Docs {
		if document.Body != nil && document.Body.Type() != ast.DirectiveType {
			bodies = append(bodies, document.Body)
		}
	}
	switch len(bodies) {
	case 0:
		r.addAt(fileStart, "the file is empty", "it holds no keys",
			"restore it from version control, or delete it and run `ignitegen init`")
	case 1:
		return bodies[0]
	default:
		r.addAt(startOf(bodies[1]), fmt.Sprintf("the file holds %d YAML documents", len(bodies)),
			"a line of --- starts another document, and a file describes one cluster",
			"delete the --- above this line, or move what follows to a file of its own")
	}
	return nil
}
