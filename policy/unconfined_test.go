package policy_test

import (
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
)

func TestWithoutASandboxAWholeFolderIsReadOnlyIfNothingInItIsClosed(t *testing.T) {
	f := fixture{t, t.TempDir(), t.TempDir()}
	testenv.Write(t, f.work, "api/.env", "", "data/customers/list", "", "keys/a/id.pem", "", "src/.env.example", "", "src/.env/bin/python", "",
		"src/node_modules/x/.env", "", "src/.belay/x", "", "locked/a", "")
	options := f.options(stackOf("deny Read(data/customers/**)", "ask Read(*.pem)", "deny Edit(locked/**)", "allow Bash(grep:*)"))
	confined := f.engineOf(options)
	options.Confined = func() bool { return false }
	unconfined := f.engineOf(options)
	for line, want := range map[string]policy.Decision{
		"grep -r x .": policy.Ask, "rg x api": policy.Ask, "grep -r x data": policy.Ask, "grep -r x keys": policy.Ask,
		"grep -r x src locked": policy.Allow, "git status": policy.Allow, "ls -R": policy.Allow, "@Grep .": policy.Allow,
	} {
		if v := f.judge(unconfined, policy.Default, line); v.Decision != want {
			t.Errorf("%s: %s (%s), want %s", line, v.Decision, v.Reason, want)
		}
		if v := f.judge(confined, policy.Default, line); v.Decision != policy.Allow {
			t.Errorf("%s in the sandbox: %s (%s)", line, v.Decision, v.Reason)
		}
	}
}
