package tools

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay-agent/belay/sandbox"
)

var errTimeout = errors.New("timed out")

// withPatience returns a context that ends with the cause errTimeout once limit has passed, not
// counting the time spent in the returned Reach, where the user may be thinking.
func withPatience(ctx context.Context, limit time.Duration, reach sandbox.Reach) (context.Context, sandbox.Reach, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	clock := &countdown{left: limit, since: time.Now(), timer: time.AfterFunc(limit, func() { cancel(errTimeout) })}
	patient := func(ctx context.Context, host string, port int) sandbox.Passage {
		if reach == nil {
			return sandbox.Passage{Why: "no rule allows this host"}
		}
		clock.pause()
		defer clock.resume()
		return reach(ctx, host, port)
	}
	return ctx, patient, func() {
		clock.pause()
		cancel(nil)
	}
}

// countdown is a timer that stands still while anyone has paused it.
type countdown struct {
	mu     sync.Mutex
	timer  *time.Timer
	left   time.Duration
	since  time.Time
	pauses int
}

func (c *countdown) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses++; c.pauses == 1 {
		c.timer.Stop()
		c.left -= time.Since(c.since)
	}
}

func (c *countdown) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses--; c.pauses == 0 {
		c.since = time.Now()
		c.timer.Reset(c.left)
	}
}
