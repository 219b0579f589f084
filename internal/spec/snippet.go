package spec

import "strings"

// SnippetFault is one fault in a pool's butane or cloudInit text.
type SnippetFault struct {
	// Key is "butane" or "cloudInit".
	Key string
	// Line counts from 1 within the snippet, and is 0 if unknown.
	Line             int
	What, Cause, Fix string
}

// SnippetCheck finds the faults in a pool's snippet. It comes from the caller,
// so that the agent need not carry Butane.
type SnippetCheck func(*Spec, Pool) []SnippetFault

func (check SnippetCheck) run(r *report, s *Spec) {
	for i, pool := range s.Pools {
		path := keyPath("pools").item(i)
		if pool.Butane+pool.CloudInit == "" || !r.sound(path.field("butane"), path.field("cloudInit"), path.field("os"), "provider") {
			continue
		}
		for _, fault := range check(s, pool) {
			at := r.locate(path.field(fault.Key))
			// A block's text begins on the line after its |.
			if fault.Line > 0 && strings.Contains(pool.Butane+pool.CloudInit, "\n") {
				at = position{at.line + fault.Line, 1}
			}
			r.addAt(at, path.field(fault.Key).String()+": "+fault.What, fault.Cause, fault.Fix)
		}
	}
}
