package e2e

import (
	"syscall"
	"testing"
)

func TestToolsSurviveTwoGigabytesOfOutput(t *testing.T) {
	w := newWorld(t).script(bash("echo first; yes 'a line of output' | head -c 2147483648; echo; echo last"))
	cmd, wait := w.start("-p", "-y", "flood")
	if o := wait(); o.code != 0 {
		t.Fatalf("%+v", o)
	}
	succeeded(t, w.results(1)[0], "first\n", "2.0 GB", "\nlast")
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
	if t.Logf("peak: %d MB", peak); peak >= 100 {
		t.Errorf("belay took %d MB, want under 100", peak)
	}
}
