package console

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay-agent/belay/internal/slash"
)

const interrupting = "interrupting"

// Busy reports whether a turn or a command is running.
func (d *Driver) Busy() bool { return d.turn != nil || len(d.side) > 0 }

// Submit runs a prompt or a command, or queues it if it has to wait for the turn.
func (d *Driver) Submit(line string) {
	switch {
	case strings.TrimSpace(line) == "":
	case !slash.Waits(d.Backend.Commands(), line):
		d.side[&line] = d.launch(d.work(line), func() { delete(d.side, &line) })
	case d.turn != nil:
		d.Queue = append(d.Queue, line)
	default:
		d.runTurn(d.work(line))
	}
}

func (d *Driver) work(line string) func(context.Context) error {
	if slash.IsBuiltin(line) {
		d.view.Began(line)
	}
	return func(ctx context.Context) error { return d.Backend.Do(ctx, front{d}, line) }
}

// launch runs work in the background, and then done on the loop.
func (d *Driver) launch(work func(context.Context) error, done func()) context.CancelFunc {
	ctx, cancel := context.WithCancel(d.ctx)
	if !d.Busy() {
		d.Activity, d.Since = "working", time.Now()
	}
	d.jobs.Add(1)
	d.spawn(func() {
		defer d.jobs.Done()
		defer cancel()
		err := work(ctx)
		d.Post(func() {
			if err != nil && !errors.Is(err, errAbandoned) {
				d.view.Fail(err)
			}
			done()
		})
	})
	return cancel
}

func (d *Driver) runTurn(work func(context.Context) error) {
	d.Activity, d.Since = "working", time.Now()
	d.turn = d.launch(work, func() {
		d.turn = nil
		switch {
		case len(d.waiting) > 0:
			next := d.waiting[0]
			d.waiting = d.waiting[1:]
			next()
		case len(d.Queue) > 0:
			next := d.Queue[0]
			d.Queue = d.Queue[1:]
			d.Submit(next)
		}
	})
}

// Interrupt stops what is running, if anything is. What was queued behind it returns to the composer.
func (d *Driver) Interrupt() bool {
	for _, cancel := range d.side {
		cancel()
	}
	if d.turn != nil {
		d.turn()
		d.Activity, d.waiting = interrupting, nil
		d.unqueue(0)
	}
	return d.Busy()
}

// unqueue moves the queue, from an index on, in front of the text in the composer.
func (d *Driver) unqueue(from int) {
	lines := slices.Clone(d.Queue[from:])
	if d.Queue = d.Queue[:from]; len(lines) > 0 {
		d.Editor.Set(strings.TrimSuffix(strings.Join(append(lines, d.Editor.Text()), "\n"), "\n"))
	}
}

// errAbandoned is the error of a command whose wait was interrupted. It needs no message.
var errAbandoned = errors.New("abandoned")

// front is the Driver as commands see it, from their own goroutines.
type front struct{ d *Driver }

// await runs start on the loop, and waits for the value that it, or something later, delivers once.
func await[T any](ctx context.Context, d *Driver, start func(deliver func(T))) (value T, delivered bool) {
	result := make(chan T, 1)
	d.Post(func() { start(func(v T) { result <- v }) })
	select {
	case value = <-result:
		return value, true
	case <-ctx.Done():
		return value, false
	}
}

func awaitError(ctx context.Context, d *Driver, start func(deliver func(error))) error {
	if err, delivered := await(ctx, d, start); delivered {
		return err
	}
	return errAbandoned
}

func (f front) Show(page slash.Page) { f.d.Post(func() { f.d.view.Show(page) }) }
func (f front) Insert(text string)   { f.d.Post(func() { f.d.Editor.Insert(text) }) }
func (f front) ShowThinking(on bool) { f.d.Post(func() { f.d.ShowThinking = on }) }
func (f front) Quit()                { f.d.Post(func() { f.d.Stop(nil) }) }

func (f front) ToggleVim() bool {
	on, _ := await(f.d.ctx, f.d, func(deliver func(bool)) {
		f.d.Vim = !f.d.Vim
		f.d.Editor.SetVim(f.d.Vim)
		deliver(f.d.Vim)
	})
	return on
}

func (f front) Outside(ctx context.Context, run func() error) error {
	return awaitError(ctx, f.d, func(deliver func(error)) { deliver(f.d.outside(run)) })
}

func (f front) Turn(ctx context.Context, change func(context.Context) error) error {
	return awaitError(ctx, f.d, func(deliver func(error)) {
		start := func() {
			f.d.runTurn(func(ctx context.Context) error {
				deliver(change(ctx))
				return nil
			})
		}
		if f.d.turn == nil {
			start()
			return
		}
		f.d.waiting = append(f.d.waiting, start)
		f.d.view.Show(slash.Page{Body: "This will be done when the turn ends."})
	})
}
