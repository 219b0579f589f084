package spec

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

type nodeKind string

// The kinds of node, as messages name them.
const (
	nullNode    nodeKind = "empty"
	scalarNode  nodeKind = "a single value"
	listNode    nodeKind = "a list"
	mappingNode nodeKind = "a mapping"
	// A faultyNode has been reported already.
	faultyNode nodeKind = "faulty"
)

// node is a YAML value with its aliases and merge keys resolved.
type node struct {
	kind nodeKind
	at   position
	// text is a scalar as typed. It is quoted if the user marked it as text.
	text    string
	quoted  bool
	items   []*node
	entries []entry
}

type entry struct {
	key   string
	at    position
	value *node
}

func (n *node) get(key string) *node {
	for _, e := range n.entries {
		if e.key == key {
			return e.value
		}
	}
	return nil
}

// resolver builds nodes. An alias shares its anchor's node, and is charged for its size.
type resolver struct {
	*report
	anchors map[string]anchor
	size    int
}

type anchor struct {
	value *node
	size  int
}

// resolve returns nil if the aliases expand too far.
func resolve(r *report, body ast.Node) *node {
	res := resolver{report: r, anchors: map[string]anchor{}}
	root := res.node(body)
	if res.size > maxBytes {
		return nil
	}
	return root
}

// startOf is where a value begins. The parser places a block mapping at its first colon.
func startOf(n ast.Node) position {
	if mapping, ok := n.(*ast.MappingNode); ok && !mapping.IsFlowStyle && len(mapping.Values) > 0 {
		return positionOf(mapping.Values[0].Key.GetToken())
	}
	return positionOf(n.GetToken())
}

func (r *resolver) node(source ast.Node) *node {
	switch n := source.(type) {
	case *ast.AnchorNode:
		before := r.size
		value := r.node(n.Value)
		r.anchors[n.Name.GetToken().Value] = anchor{value, r.size - before}
		return value
	case *ast.AliasNode:
		return r.alias(n)
	case *ast.TagNode:
		return r.tagged(n)
	case *ast.MappingKeyNode:
		return r.node(n.Value)
	case *ast.MappingNode:
		return r.mapping(startOf(n), n.Values)
	case *ast.MappingValueNode:
		return r.mapping(startOf(n.Key), []*ast.MappingValueNode{n})
	case *ast.SequenceNode:
		list := &node{kind: listNode, at: startOf(n)}
		r.charge(list.at, 1)
		for _, item := range n.Values {
			list.items = append(list.items, r.node(item))
		}
		return list
	case *ast.LiteralNode:
		r.charge(startOf(n), len(n.Value.Value)+1)
		return &node{kind: scalarNode, at: startOf(n), text: blockText(n), quoted: true}
	default:
		return r.scalar(n.GetToken())
	}
}

// blockText puts back the spaces that the lexer drops from the end of a |- block.
func blockText(n *ast.LiteralNode) string {
	if !strings.Contains(n.Start.Value, "-") || n.Value.Value == "" {
		return n.Value.Value
	}
	typed := n.Value.Token.Origin
	spaces, _, _ := strings.Cut(typed[len(strings.TrimRight(typed, " \n")):], "\n")
	return strings.TrimRight(n.Value.Value, " ") + spaces
}

func (r *resolver) scalar(t *token.Token) *node {
	n := &node{kind: scalarNode, at: positionOf(t), text: t.Value}
	switch t.Type {
	case token.ImplicitNullType:
		n.kind, n.text = nullNode, ""
	case token.NullType:
		n.kind = nullNode
	case token.SingleQuoteType, token.DoubleQuoteType:
		n.quoted = true
	default:
		// The lexer drops tabs from within unquoted text.
		if typed := strings.Trim(t.Origin, " \t\n"); strings.Contains(typed, "\t") && !strings.Contains(typed, "\n") {
			n.text = typed
		}
	}
	r.charge(n.at, len(n.text)+1)
	return n
}

func (r *resolver) charge(at position, size int) {
	if r.size > maxBytes {
		return
	}
	if r.size += size; r.size > maxBytes {
		r.addAt(at, "the file expands to more than 1 MB",
			"each alias counts as a copy of its anchor", "use fewer aliases, or smaller anchors")
	}
}

func (r *resolver) alias(n *ast.AliasNode) *node {
	name := n.Value.GetToken().Value
	target, found := r.anchors[name]
	if !found {
		r.addAt(startOf(n), fmt.Sprintf("alias %s has no anchor", quote("*"+name)),
			"a value that starts with * repeats an earlier one that is marked with &",
			"mark that value further up, or put this text in quotes")
		return &node{kind: faultyNode, at: startOf(n)}
	}
	r.charge(startOf(n), target.size)
	return target.value
}

func (r *resolver) tagged(n *ast.TagNode) *node {
	switch token.ReservedTagKeyword(n.Start.Value) {
	case token.StringTag:
		value := *r.node(n.Value)
		if value.kind == nullNode {
			value.kind = scalarNode
		}
		value.quoted = true
		return &value
	case token.IntegerTag, token.FloatTag, token.BooleanTag, token.NullTag, token.MappingTag, token.SequenceTag:
		return r.node(n.Value)
	default:
		r.addAt(startOf(n), "the value has a YAML tag", "text that starts with ! is a tag, and tags have no meaning here",
			"delete the tag, or put the text in quotes")
		return &node{kind: faultyNode, at: startOf(n)}
	}
}

func (r *resolver) mapping(at position, pairs []*ast.MappingValueNode) *node {
	mapping := &node{kind: mappingNode, at: at}
	r.charge(at, 1)
	first := map[string]position{}
	var merged []*node
	for _, pair := range pairs {
		key, value := r.node(pair.Key), r.node(pair.Value)
		earlier, repeated := first[key.text]
		switch {
		case r.size > maxBytes:
			return mapping
		case pair.Key.IsMergeKey() && value.kind == listNode:
			merged = append(merged, value.items...)
		case pair.Key.IsMergeKey():
			merged = append(merged, value)
		case key.kind == listNode || key.kind == mappingNode:
			r.addAt(startOf(pair.Key), "a key is "+string(key.kind), "keys are text", "write the key's name")
		case key.kind == faultyNode:
		case repeated:
			r.addAt(key.at, fmt.Sprintf("key %s appears twice", quote(key.text)),
				fmt.Sprintf("it is already set on line %d", earlier.line), "keep one of the two")
		default:
			first[key.text] = key.at
			mapping.entries = append(mapping.entries, entry{key.text, key.at, value})
		}
	}
	// The mapping's own keys win, and then the earlier merge.
	for _, other := range merged {
		if other.kind != mappingNode {
			if other.kind != faultyNode {
				r.addAt(at, "<< is given "+string(other.kind), "only mappings can be merged", "give it an alias of a mapping")
			}
			mapping.kind = faultyNode
		}
		for _, e := range other.entries {
			if _, taken := first[e.key]; !taken {
				first[e.key] = e.at
				mapping.entries = append(mapping.entries, e)
			}
		}
	}
	return mapping
}
