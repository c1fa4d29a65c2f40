//go:build !race

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/providers/mock"
)

func TestToolsSurviveTwoGigabytesOfOutput(t *testing.T) {
	w := newWorld(t).script(bash("echo first; yes 'a line of output' | head -c 2147483648; echo; echo last"), mock.Turn{Stall: true})
	cmd, wait := w.start("-p", "-y", "flood")
	defer wait()
	defer cmd.Process.Kill() //nolint:errcheck // the stalled model keeps it alive to be measured
	eventually(t, "the result", func() bool { return len(w.model.Requests()) == 2 })
	succeeded(t, w.results(1)[0], "first\n", "2.0 GB", "\nlast")

	// A child's rusage would include the peak of the test that started it.
	_, peak, _ := strings.Cut(testenv.Read(t, fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)), "VmHWM:")
	var kilobytes int
	if _, err := fmt.Sscan(peak, &kilobytes); err != nil || kilobytes >= 100<<10 {
		t.Errorf("belay took %d MB, want under 100: %v", kilobytes>>10, err)
	}
	t.Logf("peak: %d MB", kilobytes>>10)
}
