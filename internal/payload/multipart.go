package payload

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"
	"unicode"
)

// mimePart is one cloud-config in a multipart message.
type mimePart struct {
	mergeType string
	body      string
}

func encodeMultipart(parts []mimePart) ([]byte, error) {
	var message bytes.Buffer
	writer := multipart.NewWriter(&message)
	if err := writer.SetBoundary(boundaryFor(parts)); err != nil {
		return nil, fmt.Errorf("choose a MIME boundary: %w", err)
	}
	fmt.Fprintf(&message, "Content-Type: multipart/mixed; boundary=%q\r\nMIME-Version: 1.0\r\n\r\n", writer.Boundary())
	for _, p := range parts {
		header := textproto.MIMEHeader{
			"Content-Type": {"text/cloud-config; charset=utf-8"},
			"Merge-Type":   {p.mergeType},
		}
		if needsBase64(p.body) {
			header.Set("Content-Transfer-Encoding", "base64")
			p.body = base64Lines(p.body)
		}
		body, err := writer.CreatePart(header)
		if err == nil {
			_, err = io.WriteString(body, p.body)
		}
		if err != nil {
			return nil, fmt.Errorf("write a MIME part: %w", err)
		}
	}
	if err := writer.Close(); err != nil {
		return nil, fmt.Errorf("end the MIME message: %w", err)
	}
	return message.Bytes(), nil
}

// boundaryFor returns a boundary that no part holds. Base64 has no hyphen, so
// encoding a part cannot produce it either.
func boundaryFor(parts []mimePart) string {
	for n := 0; ; n++ {
		boundary := fmt.Sprintf("ignitegen-part-%d", n)
		if !slices.ContainsFunc(parts, func(p mimePart) bool { return strings.Contains(p.body, boundary) }) {
			return boundary
		}
	}
}

// needsBase64 reports whether cloud-init would garble the body: its MIME parser
// keeps only ASCII intact. Other bodies stay readable, and a quarter smaller.
func needsBase64(body string) bool {
	return strings.ContainsFunc(body, func(r rune) bool { return r > unicode.MaxASCII || r == '\r' })
}

func base64Lines(body string) string {
	const lineLength = 76
	encoded := base64.StdEncoding.AppendEncode(nil, []byte(body))
	return string(bytes.Join(slices.Collect(slices.Chunk(encoded, lineLength)), []byte("\n")))
}
