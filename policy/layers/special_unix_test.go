//go:build unix

package layers

import (
	"strings"
	"syscall"
	"testing"
)

func TestPipesNeverKeepBelayWaiting(t *testing.T) {
	for _, name := range []string{projectTools, "work/.belay/policies", "work/.belay/policies/a.rego"} {
		m := newMachine(t, name[:strings.LastIndex(name, "/")]+"/other", "")
		m.must(syscall.Mkfifo(m.path(name), 0o600))
		m.refuses("special file")
	}
	m := newMachine(t, projectTools, hookOf("./a.sh"))
	m.trust()
	m.must(syscall.Mkfifo(m.path("work/.mcp.json"), 0o600))
	m.must(syscall.Mkfifo(m.path("work/a.sh"), 0o600))
	m.notices("special file")
	m.notices("has changed")
}
