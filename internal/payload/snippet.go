package payload

import (
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/spec"
)

// parseSnippet returns a snippet's top-level mapping, having decoded it into
// outline too. The mapping is nil if the snippet is empty or faulty.
//
// This YAML library is Butane's own, and like cloud-init's follows libyaml.
func parseSnippet(key, text string, outline any) (*yaml.Node, []error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document, second yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, yamlErrors(key, err)
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) {
		return nil, []error{&SnippetError{
			Key: key, Line: second.Line,
			What:  "more than one YAML document",
			Cause: "a snippet is read as a single document",
			Fix:   "remove the --- line between them",
		}}
	}
	root := document.Content[0]
	if isNull(root) {
		return nil, nil
	}
	if root.Kind != yaml.MappingNode {
		return nil, []error{&SnippetError{
			Key: key, Line: root.Line,
			What:  "not a YAML mapping",
			Cause: "a snippet is configuration, made of keys and their values",
			Fix:   "write it as `key: value` lines",
		}}
	}
	// Only decoding all of it finds a key repeated at any depth.
	for _, into := range []any{new(any), outline} {
		if err := root.Decode(into); err != nil {
			return nil, yamlErrors(key, err)
		}
	}
	return root, nil
}

func isNull(node *yaml.Node) bool { return !node.IsZero() && node.ShortTag() == "!!null" }

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

var (
	yamlLine     = regexp.MustCompile(`(?s)^line (\d+): (.*)`)
	yamlMismatch = regexp.MustCompile(`(?s)^cannot unmarshal !!(\w+).* into (\[\])?`)
)

// yamlErrors recovers the lines, which the library gives only as text.
func yamlErrors(key string, err error) []error {
	messages := []string{strings.TrimPrefix(err.Error(), "yaml: ")}
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		messages = typeErr.Errors
	}
	var errs []error
	for _, message := range messages {
		fault := &SnippetError{Key: key, What: "invalid YAML", Cause: message, Fix: "correct it, indenting with spaces only"}
		if match := yamlLine.FindStringSubmatch(message); match != nil {
			fault.Line, _ = strconv.Atoi(match[1])
			fault.Cause = match[2]
		}
		// The library's own wording names Go types.
		if match := yamlMismatch.FindStringSubmatch(fault.Cause); match != nil {
			fault.What = "a value of the wrong type"
			fault.Cause = fmt.Sprintf("this key does not take a YAML %s", match[1])
			fault.Fix = "give it the type that its documentation shows"
			if match[2] != "" {
				fault.Fix = "write a list, with `- ` before each entry"
			}
		}
		errs = append(errs, fault)
	}
	return errs
}

// pathEntry is a file, link or directory in either kind of snippet.
type pathEntry struct {
	Path yaml.Node `yaml:"path"`
}

func reservedPaths(os spec.OS) []string {
	paths := []string{api.BootPath, scriptPath, unitPath, api.AgentUnitPath, os.BinDir() + "/nodeagent"}
	if os == spec.FCOS {
		// There, /usr/local is a link to /var/usrlocal.
		paths = append(paths, "/var/usrlocal/bin/nodeagent")
	}
	return paths
}

// pathClashes reports entries at or below a reserved path. Regular files also
// clash above one, where a directory has to be.
func pathClashes(key string, os spec.OS, entries []pathEntry, regularFiles bool) []error {
	var errs []error
	for _, entry := range entries {
		typed := resolveAlias(&entry.Path).Value
		// cloud-init takes a relative path to start at the root.
		theirs := path.Join("/", typed)
		for _, ours := range reservedPaths(os) {
			if within(theirs, ours) || (regularFiles && within(ours, theirs)) {
				errs = append(errs, &SnippetError{
					Key: key, Line: entry.Path.Line,
					What:  fmt.Sprintf("path %s clashes with nodeagent's own", typed),
					Cause: fmt.Sprintf("nodeagent needs the file %s", ours),
					Fix:   "use another path; to change one of nodeagent's units, add a drop-in",
				})
				break
			}
		}
	}
	return errs
}

func within(name, dir string) bool { return strings.HasPrefix(name+"/", dir+"/") }
