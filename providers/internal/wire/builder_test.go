package wire

import (
	"strings"
	"testing"

	"github.com/belay-agent/belay/providers"
)

func TestDeepArgumentsCanStillBeWritten(t *testing.T) {
	for depth, broken := range map[int]bool{100: false, 9999: true, 20000: true} {
		b := NewBuilder(func(providers.Event) {})
		b.Write(b.Add(providers.KindCall), `{"a":`+strings.Repeat("[", depth)+strings.Repeat("]", depth)+"}")
		reply := b.Reply()
		if got := reply.Message.Blocks[0].Call.Broken; got != "" != broken {
			t.Errorf("at depth %d, Broken is %q", depth, got)
		}
		Marshal(reply.Message)
	}
}
