package agent

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ignitegen/ignitegen/internal/api"
	"github.com/ignitegen/ignitegen/internal/wait"
)

const (
	// stepPatience is how long one pass retries a step. The next pass takes it up again.
	stepPatience = 30 * time.Second
	// passLimit is for slow downloads, which the next pass resumes.
	passLimit = time.Hour
	// A step's cause is logged only once it has lasted, since most waits are normal.
	logAfter = 5 * time.Second
)

// brokenError marks a cause that waiting will not mend.
type brokenError struct{ error }

// steps runs the steps of each pass, and remembers how they went.
type steps struct {
	log *slog.Logger
	// changed has a signal when there is something new to report.
	changed chan struct{}

	mu   sync.Mutex
	list []api.Step
	// The last pass in which every step held: when it began, and its revision.
	checked  time.Time
	revision int
}

func newSteps(log *slog.Logger) *steps { return &steps{log: log, changed: make(chan struct{}, 1)} }

// pass is one run through a machine's steps.
type pass struct {
	*steps
	// ctx ends with the pass, and lifetime with the agent.
	ctx, lifetime context.Context
	running       sync.WaitGroup
	failed        atomic.Bool
	// number is the revision's, once that is known.
	number int
}

// step lets later steps wait for an earlier one.
type step struct {
	ended chan struct{}
	ok    bool
}

func (s *step) wait() bool {
	<-s.ended
	return s.ok
}

// pass runs the steps that lay adds, and reports whether they all held.
func (s *steps) pass(lifetime context.Context, lay func(*pass)) bool {
	ctx, cancel := context.WithTimeout(lifetime, passLimit)
	defer cancel()
	began := time.Now()
	p := &pass{steps: s, ctx: ctx, lifetime: lifetime}
	lay(p)
	p.running.Wait()
	if p.failed.Load() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checked, s.revision = began, p.number
	// What is still undone belongs to an earlier revision, and no pass would finish it.
	s.list = slices.DeleteFunc(s.list, func(step api.Step) bool { return !step.Done })
	nudge(s.changed)
	return true
}

// step tries something until it holds, once the steps in after have. A nil one among them is passed over.
func (p *pass) step(name string, try func(context.Context) error, after ...*step) *step {
	s := &step{ended: make(chan struct{})}
	p.running.Go(func() {
		defer close(s.ended)
		if slices.ContainsFunc(after, func(earlier *step) bool { return earlier != nil && !earlier.wait() }) {
			return
		}
		p.set(name, func(*api.Step) {})
		began, logged := time.Now(), false
		// A try runs under the pass's own context, so that a download is not cut short.
		s.ok = wait.For(p.ctx, name, stepPatience, func(context.Context) error {
			err := try(p.ctx)
			p.note(name, err)
			if err != nil && !logged && time.Since(began) > logAfter {
				p.log.Warn("waiting", "for", name, "cause", err)
				logged = true
			}
			return err
		}) == nil
		if !s.ok {
			p.failed.Store(true)
		}
	})
	return s
}

// note records the outcome of one try.
func (s *steps) note(name string, err error) {
	s.set(name, func(step *api.Step) {
		if err == nil && !step.Done {
			s.log.Info("done", "step", name)
		}
		*step = api.Step{Name: name, Done: err == nil}
		if err != nil {
			step.Cause = err.Error()
			_, step.Broken = errors.AsType[brokenError](err)
		}
	})
}

func (s *steps) set(name string, change func(*api.Step)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.list, func(step api.Step) bool { return step.Name == name })
	if i < 0 {
		i, s.list = len(s.list), append(s.list, api.Step{Name: name})
		nudge(s.changed)
	}
	before := s.list[i]
	if change(&s.list[i]); s.list[i] != before {
		nudge(s.changed)
	}
}

// report returns the steps' part of the machine's report.
func (s *steps) report() api.Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	pending := slices.ContainsFunc(s.list, func(step api.Step) bool { return !step.Done })
	return api.Report{Ready: !s.checked.IsZero() && !pending, Checked: s.checked, Revision: s.revision, Steps: slices.Clone(s.list)}
}
