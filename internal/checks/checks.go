// Package checks says why a machine cannot take its role, or is unwell.
//
// Gather reads the facts, and changes no file. Every decision is a pure
// function from facts to problems, and each problem comes with its remedy.
package checks

import (
	"fmt"
	"strings"
)

// Problem is one thing that is wrong with a machine.
type Problem struct {
	What  string `json:"problem"`
	Cause string `json:"cause"`
	Fix   string `json:"fix"`
}

// Problems is an error, unless it is empty.
type Problems []Problem

func (p *Problems) add(what, cause, fix string) { *p = append(*p, Problem{what, cause, fix}) }

func (p Problems) Error() string {
	var texts []string
	for _, problem := range p {
		cause := strings.ReplaceAll(problem.Cause, "\n", "\n         ")
		texts = append(texts, fmt.Sprintf("%s\n  cause: %s\n  fix:   %s", problem.What, cause, problem.Fix))
	}
	return strings.Join(texts, "\n")
}
