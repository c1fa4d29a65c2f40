package headless

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/belay-agent/belay/internal/app"
	"github.com/belay-agent/belay/internal/jsonc"
)

const maxPiped = 10 << 20

// ReadPiped reads stdin to its end. A pipe that nobody closes would look like a hang, so a wait is announced.
func ReadPiped(ctx context.Context, stdin io.Reader, stderr io.Writer) (string, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(io.LimitReader(stdin, maxPiped+1))
		done <- err
	}()
	announce := time.AfterFunc(time.Second, func() {
		fmt.Fprintln(stderr, "belay: waiting for stdin to end; if nothing is being piped in, add </dev/null")
	})
	defer announce.Stop()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("can't read stdin: %w", err)
		}
	}
	if len(data) > maxPiped {
		return "", app.Usage(fmt.Errorf("stdin is over %d MB; save it in the workspace and name the file in the prompt", maxPiped>>20))
	}
	text, err := jsonc.Text(data)
	return string(text), app.Usage(err)
}
