package spec

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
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
	tokens := onlyDocument(r, lexer.Tokenize(text))
	if len(tokens) == 0 || !withinShapeLimits(r, tokens) {
		return nil
	}
	// Repeated keys are found later, so that they do not hide other problems.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		reportSyntax(r, text, err)
		return nil
	}
	return resolve(r, file.Docs[0].Body)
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
	return position{bytes.Count(text, []byte("\n")) + 1, utf8.RuneCount(lastLine) + 1}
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
	// An editor shows neither of these, and the parser's message does not name them.
	if lines := strings.Split(text, "\n"); at.line <= len(lines) {
		line := lines[at.line-1]
		if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") {
			r.addAt(position{at.line, strings.IndexByte(line, '\t') + 1}, "the line is indented with a tab",
				"YAML allows only spaces for indentation", "replace the tabs with spaces")
			return
		}
		if before, _, found := strings.Cut(line, "\u00a0"); found {
			r.addAt(position{at.line, utf8.RuneCountInString(before) + 1}, "the line holds a no-break space",
				"text copied from a web page has these, and YAML does not take them for spaces", "type an ordinary space in its place")
			return
		}
	}
	r.addAt(at, "the file is not valid YAML", cause,
		"check the indentation, brackets, quotes and the space after each colon, here and just above")
}

// onlyDocument returns the tokens of the file's one document. It is not left
// to the parser, which drops whatever follows an empty document.
func onlyDocument(r *report, tokens token.Tokens) token.Tokens {
	var document token.Tokens
	ended, directiveLine := false, 0
	for _, t := range tokens {
		switch {
		case t.Type == token.DirectiveType:
			directiveLine = t.Position.Line
		case t.Type == token.CommentType || t.Position.Line == directiveLine:
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			ended = len(document) > 0
		case ended:
			r.addAt(positionOf(t), "the file holds a second YAML document",
				"a line of --- or ... ends a document, and a file describes one cluster",
				"delete that line above, or move what follows it to a file of its own")
			return nil
		default:
			document = append(document, t)
		}
	}
	if len(document) == 0 {
		r.addAt(fileStart, "the file is empty", "it holds no keys",
			"restore it from version control, or delete it and run `ignitegen init`")
	}
	return document
}
