package tools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/belay-agent/belay/sandbox"
)

const (
	maxJobs = 16
	// startWait is how long a new background command is watched, so that a typo fails at once.
	startWait = 500 * time.Millisecond
	// stopWait is how long a background command gets to clean up.
	stopWait = 2 * time.Second
)

// job is a background command.
type job struct {
	id, script string
	process    *sandbox.Process
	out        *output
	done       chan struct{}
	// told is used up when the command's refusals are reported.
	told sync.Once
}

type jobs struct {
	mu     sync.Mutex
	all    []*job
	closed bool
}

func (s *Set) startJob(ctx context.Context, command sandbox.Command, out *output) (Result, error) {
	j, err := s.jobs.start(context.WithoutCancel(ctx), s.Box, command, out)
	if err != nil {
		return Result{}, err
	}
	select {
	case <-ctx.Done():
		j.process.Kill()
		<-j.done
		return Result{Text: out.take()}, ctx.Err()
	case <-j.done:
	case <-time.After(startWait):
	}
	return j.report()
}

func (js *jobs) start(ctx context.Context, box *sandbox.Box, command sandbox.Command, out *output) (*job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if js.closed {
		return nil, errors.New("the session has ended")
	}
	if running := js.running(); len(running) >= maxJobs {
		return nil, fmt.Errorf("%d background commands are running, which is the limit. Stop one with BashOutput: %s", maxJobs, describe(running))
	}
	process, err := box.Start(ctx, command)
	if err != nil {
		return nil, err
	}
	j := &job{id: "bg" + strconv.Itoa(len(js.all)+1), script: command.Script, process: process, out: out, done: make(chan struct{})}
	js.all = append(js.all, j)
	go func() {
		defer close(j.done)
		_, _ = process.Wait() // report asks again
	}()
	return j, nil
}

func (js *jobs) running() []*job { return slices.DeleteFunc(slices.Clone(js.all), (*job).ended) }

func (js *jobs) find(id string) (*job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if i := slices.IndexFunc(js.all, func(j *job) bool { return j.id == id }); i >= 0 {
		return js.all[i], nil
	}
	return nil, fmt.Errorf("no background command has the id %q. Running: %s", id, describe(js.running()))
}

func (js *jobs) close() {
	js.mu.Lock()
	defer js.mu.Unlock()
	js.closed = true
	for _, j := range js.all {
		if !j.ended() {
			j.process.Kill()
			<-j.done
		}
		j.out.take() // closes its file
	}
}

func describe(list []*job) string {
	if len(list) == 0 {
		return "none"
	}
	var parts []string
	for _, j := range list {
		line, _, _ := strings.Cut(j.script, "\n")
		parts = append(parts, j.id+" ("+line+")")
	}
	return strings.Join(parts, ", ")
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// stop asks the command to end, and then makes it.
func (j *job) stop(ctx context.Context) {
	if j.process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-j.done:
			return
		case <-ctx.Done():
		case <-time.After(stopWait):
		}
	}
	j.process.Kill()
	<-j.done
}

// report returns the command's new output and its state.
func (j *job) report() (Result, error) {
	if !j.ended() {
		return Result{Text: withNote(j.out.takeLines(), j.id+" is running. BashOutput reads or stops it")}, nil
	}
	ended, err := j.process.Wait()
	result := Result{Text: j.out.take(), Process: sandbox.Result{Code: ended.Code}}
	j.told.Do(func() { result.Process = ended })
	switch {
	case err != nil:
		return result, err
	case ended.Code != 0:
		return result, fmt.Errorf("%s ended with exit code %d", j.id, ended.Code)
	}
	result.Text = withNote(result.Text, j.id+" ended with exit code 0")
	return result, nil
}
