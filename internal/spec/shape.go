package spec

import (
	"fmt"

	"github.com/goccy/go-yaml/token"
)

// The parser's time grows with the square of each of these, so they are
// bounded before it runs, far above what a cluster needs.
const (
	maxTokens      = 100_000
	maxDepth       = 64
	maxMappingKeys = 2000
	maxKeyBytes    = 512
)

// withinShapeLimits reports the first place where the tokens pass a limit.
func withinShapeLimits(r *report, tokens token.Tokens) bool {
	var shape nesting
	for _, t := range tokens {
		if excess := shape.step(t); excess != "" {
			r.addAt(positionOf(t), excess, "no cluster needs that, and it would be slow to read",
				"check that this is the right file, and that its brackets and indentation are as intended")
			return false
		}
	}
	return true
}

// nesting follows how deep a token lies, by brackets and by indentation.
type nesting struct {
	tokens   int
	brackets int
	blocks   []block
}

type block struct{ column, keys int }

func (n *nesting) step(t *token.Token) (excess string) {
	if n.tokens++; n.tokens > maxTokens {
		return fmt.Sprintf("the file has more than %d keys, values and signs", maxTokens)
	}
	switch t.Type {
	case token.SequenceStartType, token.MappingStartType:
		n.brackets++
	case token.SequenceEndType, token.MappingEndType:
		n.brackets = max(0, n.brackets-1)
	case token.SequenceEntryType:
		n.enter(t.Position.Column)
	case token.MappingValueType:
		if t.Prev == nil {
			break
		}
		if len(t.Prev.Value) > maxKeyBytes {
			return fmt.Sprintf("a key is longer than %d bytes", maxKeyBytes)
		}
		if n.brackets == 0 {
			mapping := n.enter(t.Prev.Position.Column)
			if mapping.keys++; mapping.keys > maxMappingKeys {
				return fmt.Sprintf("a mapping has more than %d keys", maxMappingKeys)
			}
		}
	}
	if n.brackets+len(n.blocks) > maxDepth {
		return fmt.Sprintf("values are nested more than %d deep", maxDepth)
	}
	return ""
}

// enter closes the blocks indented past column, and returns the one at column.
func (n *nesting) enter(column int) *block {
	for len(n.blocks) > 0 && n.blocks[len(n.blocks)-1].column > column {
		n.blocks = n.blocks[:len(n.blocks)-1]
	}
	if len(n.blocks) == 0 || n.blocks[len(n.blocks)-1].column < column {
		n.blocks = append(n.blocks, block{column: column})
	}
	return &n.blocks[len(n.blocks)-1]
}
