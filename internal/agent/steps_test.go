package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ignitegen/ignitegen/internal/wait"
)

// stepsRig runs passes on synctest's clock, so that no wait is real.
type stepsRig struct {
	*testing.T
	steps  *steps
	logged *strings.Builder
}

func withSteps(t *testing.T, test func(stepsRig)) {
	synctest.Test(t, func(t *testing.T) {
		logged := &strings.Builder{}
		test(stepsRig{t, newSteps(slog.New(slog.NewTextHandler(logged, nil))), logged})
	})
}

// pass runs one, and checks its outcome and the report after it.
func (r stepsRig) pass(wantHeld bool, wantStory string, lay func(*pass)) {
	r.Helper()
	held := r.steps.pass(r.Context(), lay)
	if report := r.steps.report(); held != wantHeld || report.Ready != wantHeld || report.Story() != wantStory {
		r.Errorf("held %t, ready %t, %q; want %t, %q", held, report.Ready, report.Story(), wantHeld, wantStory)
	}
}

func stepGives(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

func stepHoldsAfter(pause time.Duration) func(context.Context) error {
	ready := time.Now().Add(pause)
	return func(context.Context) error {
		if time.Now().Before(ready) {
			return errors.New("not yet")
		}
		return nil
	}
}

func TestAStepWaitsOnlyForThoseItNames(t *testing.T) {
	withSteps(t, func(r stepsRig) {
		r.pass(true, "done: etcd, containerd, apiserver", func(p *pass) {
			etcd := p.step("etcd", stepHoldsAfter(time.Second))
			synctest.Wait()
			p.step("apiserver", stepGives(nil), nil, etcd)
			p.step("containerd", stepGives(nil))
			synctest.Wait()
			if report := r.steps.report(); report.Ready || report.Story() != "done: containerd\nwaiting for etcd: not yet" {
				r.Errorf("midway, the report is %+v", report)
			}
		})
	})
}

func TestAStepThatFailsHoldsBackThoseAfterIt(t *testing.T) {
	for _, tt := range []struct {
		name string
		err  error
		want string
	}{
		{"waiting may help", errors.New("no quorum"), "waiting for etcd: no quorum"},
		{"waiting will not help", fmt.Errorf("start: %w", brokenError{errors.New("bad flag")}), "failed at etcd: start: bad flag"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			withSteps(t, func(r stepsRig) {
				lay := func(err error) func(*pass) {
					return func(p *pass) {
						p.step("scheduler", stepGives(nil), p.step("apiserver", stepGives(nil), p.step("etcd", stepGives(err))))
					}
				}
				r.pass(false, tt.want, lay(tt.err))
				r.pass(true, "done: etcd, apiserver, scheduler", lay(nil))
				r.pass(false, "done: apiserver, scheduler\n"+tt.want, lay(tt.err))
			})
		})
	}
}

func TestStepsReportTheLastRevisionThatHeld(t *testing.T) {
	withSteps(t, func(r stepsRig) {
		if r.steps.report().Ready {
			r.Error("it is ready before its first pass")
		}
		began := time.Now()
		r.pass(true, "done: etcd", func(p *pass) { p.number = 1; p.step("etcd", stepHoldsAfter(time.Second)) })
		r.pass(false, "waiting for etcd: not yet", func(p *pass) { p.number = 2; p.step("etcd", stepHoldsAfter(time.Hour)) })
		if got := r.steps.report(); got.Revision != 1 || !got.Checked.Equal(began) {
			r.Errorf("revision %d, checked at %s; want 1, at %s", got.Revision, got.Checked, began)
		}
	})
}

// A revision that sets kubernetes.network to none has no such step.
func TestAStepThatIsNoLongerLaidIsNotAwaited(t *testing.T) {
	withSteps(t, func(r stepsRig) {
		r.pass(false, "done: kubelet\nwaiting for cluster DNS: not yet", func(p *pass) {
			p.step("cluster DNS", stepHoldsAfter(time.Hour), p.step("kubelet", stepGives(nil)))
		})
		r.pass(true, "done: kubelet", func(p *pass) { p.step("kubelet", stepGives(nil)) })
	})
}

func TestAStepsLongTryEndsOnlyWithItsPass(t *testing.T) {
	download := func(takes time.Duration) func(*pass) {
		return func(p *pass) {
			p.step("downloads", func(ctx context.Context) error {
				wait.Sleep(ctx, takes)
				return ctx.Err()
			})
		}
	}
	withSteps(t, func(r stepsRig) {
		r.pass(true, "done: downloads", download(10*stepPatience))
		r.pass(false, "waiting for downloads: context deadline exceeded", download(2*passLimit))

		lifetime, stop := context.WithCancel(r.Context())
		time.AfterFunc(time.Second, stop)
		if r.steps.pass(lifetime, download(time.Minute)) {
			r.Error("a pass outlived the agent")
		}
	})
}

func TestStepsLogAWaitOnlyOnceItHasLasted(t *testing.T) {
	withSteps(t, func(r stepsRig) {
		for _, pause := range []time.Duration{logAfter / 2, 0, logAfter * 4} {
			r.logged.Reset()
			r.pass(true, "done: etcd", func(p *pass) { p.step("etcd", stepHoldsAfter(pause)) })
			log := r.logged.String()
			if warnings := strings.Count(log, "WARN"); warnings > 1 || (warnings == 1) != (pause > logAfter) || (log == "") != (pause == 0) {
				r.Errorf("after a wait of %s, the log is %q", pause, log)
			}
		}
	})
}

func TestStepsSignalOnlyNews(t *testing.T) {
	s := newSteps(slog.New(slog.DiscardHandler))
	for i, try := range []struct {
		err  error
		news bool
	}{{errors.New("a"), true}, {errors.New("a"), false}, {errors.New("b"), true}, {nil, true}, {nil, false}} {
		s.note("etcd", try.err)
		if got := len(s.changed) > 0; got != try.news {
			t.Errorf("try %d, which gave %v, is news: %t", i, try.err, got)
		} else if got {
			<-s.changed
		}
	}
}
