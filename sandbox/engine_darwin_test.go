package sandbox

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	Main()
	os.Exit(m.Run())
}

func TestMacOSEnforcesTheProfile(t *testing.T) {
	s := newSite(t, "api/.env", secret)
	for _, c := range s.box().Prove(t.Context()) {
		if !c.OK {
			t.Errorf("not so: %s: %s", c.Name, c.Detail)
		}
	}
	s.must("mkdir made; cat >made/file <<END\ntext\nEND\nmv made moved; rm -r moved")
	for _, script := range []string{"cat API/.ENV", "mv api $TMPDIR", "cat ~/.ssh/id", "mkdir .Belay", "echo >~/new"} {
		if o := s.run(script); o.Code == 0 {
			t.Errorf("%s succeeded: %s", script, o.output)
		}
	}
}
