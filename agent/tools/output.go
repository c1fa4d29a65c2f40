package tools

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay-agent/belay/internal/plain"
)

const (
	// Output that is too long for the model keeps this much of its start and its end.
	headSize, tailSize = 10_000, 20_000
	keptHead, keptTail = headSize + 2*secretMargin, tailSize + 2*secretMargin

	// The front end is sent at most liveBudget bytes in each liveInterval.
	liveBudget   = 32 << 10
	liveInterval = 100 * time.Millisecond
)

// output collects what a command prints, in bounded memory.
type output struct {
	set *Set

	mu         sync.Mutex
	head, tail []byte
	total      int64
	// repeated is how much of the output has been taken before.
	repeated int64
	spill    *spill
	live     *throttle
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.live != nil {
		o.live.write(p)
	}
	o.keep(p)
	return len(p), nil
}

func (o *output) keep(p []byte) {
	if o.total += int64(len(p)); o.spill == nil && o.total > headSize+tailSize {
		o.spill = o.set.spills.create()
		o.spill.write(o.head)
		o.spill.write(o.tail)
	}
	if o.spill != nil {
		o.spill.write(p)
	}
	n := min(len(p), keptHead-len(o.head))
	o.head = append(o.head, p[:n]...)
	o.tail = append(o.tail, p[max(n, len(p)-keptTail):]...)
	if len(o.tail) > 2*keptTail {
		o.tail = o.tail[:copy(o.tail, o.tail[len(o.tail)-keptTail:])]
	}
}

// take returns what was printed since the last take.
func (o *output) take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.drain()
}

// takeLines is take while the command runs. An unfinished last line is shown again next time, so
// that a secret can't slip through in two halves.
func (o *output) takeLines() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	last := slices.Concat(o.head, o.tail)
	last = last[max(bytes.LastIndexByte(last, '\n')+1, len(last)-secretMargin):]
	text := o.drain()
	o.keep(last)
	o.repeated = o.total
	return text
}

func (o *output) drain() string {
	head, tail, total, spill := o.head, o.tail, o.total, o.spill
	o.head, o.tail, o.total, o.repeated, o.spill = nil, nil, 0, 0, nil
	if spill == nil {
		return readable(append(head, tail...))
	}
	whole := int64(len(head)+len(tail)) == total
	if whole {
		head = append(head, tail...)
		tail = head
	} else {
		tail = tail[len(tail)-keptTail:]
	}
	start, end := readable(head), readable(tail)
	if whole && len(start) <= headSize+tailSize {
		spill.finish(total)
		return start
	}
	headRoom, tailRoom := headSize, tailSize
	if !whole { // what was cleaned away must not bring the raw cut, and half a secret, into view
		headRoom, tailRoom = min(headRoom, max(0, len(start)-secretMargin)), min(tailRoom, max(0, len(end)-secretMargin))
	}
	start, end = o.set.head(start, headRoom), o.set.tail(end, tailRoom)
	if i := strings.LastIndexByte(start, '\n'); i >= len(start)/2 {
		start = start[:i]
	}
	if i := strings.IndexByte(end, '\n'); i < len(end)/2 {
		end = end[i+1:]
	}
	return fmt.Sprintf("%s\n[… the middle of %s of output is left out. %s]\n%s",
		start, size(total), spill.finish(total), end)
}

// pending reports whether there is something to take.
func (o *output) pending() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.total > o.repeated
}

// mute stops the streaming, once the call that it belongs to is over.
func (o *output) mute() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.live = nil
}

func readable(raw []byte) string { return plain.Output(strings.ToValidUTF8(string(raw), "\uFFFD")) }

// throttle passes output on as it comes, and skips lines when it comes faster than anyone could read.
type throttle struct {
	to       io.Writer
	since    time.Time
	spent    int
	skipping bool
}

func newThrottle(to io.Writer) *throttle {
	if to == nil {
		return nil
	}
	return &throttle{to: to}
}

func (t *throttle) write(p []byte) {
	if now := time.Now(); now.Sub(t.since) > liveInterval {
		t.since, t.spent = now, 0
	}
	if t.spent >= liveBudget {
		return
	}
	if t.skipping {
		_, p, t.skipping = bytes.Cut(p, []byte("\n"))
		t.skipping = !t.skipping
	}
	if t.spent += len(p); t.spent >= liveBudget {
		end := bytes.LastIndexByte(p[:len(p)-(t.spent-liveBudget)], '\n') + 1
		p, t.skipping = append(p[:end:end], "[…]\n"...), true
	}
	if len(p) > 0 {
		_, _ = t.to.Write(p) // a front end that has gone must not fail the command
	}
}
