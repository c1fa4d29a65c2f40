package audit

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belay-agent/belay/internal/redact"
	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
	"github.com/belay-agent/belay/sandbox"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// open starts a run in home/log.jsonl.
func open(tb testing.TB, home string) *Log {
	tb.Helper()
	secrets := redact.New()
	secrets.Add("the-secret-value")
	l, err := Open(Options{Home: home, Path: filepath.Join(home, "log.jsonl"), Session: "s1", Workspace: "/project", Version: "1.0.0", Redact: secrets.String})
	must(tb, err)
	return l
}

func bash(id, command string, decision policy.Decision, suggest ...string) Decision {
	args, _ := json.Marshal(map[string]string{"command": command})
	input, _ := json.Marshal(map[string]string{"tool": "Bash", "line": command})
	rule := policy.Match{Rule: "Bash(*)", Decision: decision, Layer: layers.Project, File: ".belay/tools.json", Line: 4}
	return Decision{
		Call: call.Call{ID: id, Tool: "Bash", Input: args}, Mode: policy.Default, Policy: "c0ffee", Sandbox: "landlock", Runs: decision != policy.Deny,
		Verdict: policy.Verdict{Decision: decision, Rules: []policy.Match{rule}, Suggest: suggest, Input: input, Grant: sandbox.Grant{Write: []string{"/project"}}},
	}
}

func verify(tb testing.TB, home, text string) Verification {
	tb.Helper()
	key, err := InstallationKey(home)
	must(tb, err)
	v, err := Verify(strings.NewReader(text), []ed25519.PublicKey{PublicKey(key)})
	must(tb, err)
	return v
}

func TestRunsShareAFile(t *testing.T) {
	const runs, writers, each = 8, 4, 25
	home := t.TempDir()
	var all sync.WaitGroup
	for range runs {
		l := open(t, home)
		all.Go(func() {
			var run sync.WaitGroup
			for range writers {
				run.Go(func() {
					for i := range each {
						if err := l.Decision(bash(fmt.Sprint(i), "ls", policy.Allow)); err != nil {
							t.Error(err)
						}
					}
				})
			}
			run.Wait()
			if err := l.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	must(t, open(t, home).Close())
	v := verify(t, home, testenv.Read(t, home, "log.jsonl"))
	if !v.Intact() || v.Runs != runs+1 || v.Records != runs*(writers*each+2)+2 {
		t.Errorf("%v: %v", v, v.Problems)
	}
}

func TestARunAfterACrash(t *testing.T) {
	for cut, want := range map[int]string{0: "[unsealed]", 1: "[unsealed]", 40: "[cut off unsealed]"} {
		home := t.TempDir()
		crashed := open(t, home)
		must(t, crashed.Decision(bash("1", strings.Repeat("long ", 1000), policy.Allow)))
		must(t, crashed.file.close())
		must(t, os.Truncate(crashed.Path(), crashed.file.size-int64(cut)))
		must(t, open(t, home).Close())
		if v := verify(t, home, testenv.Read(t, crashed.Path())); faults(v) != want {
			t.Errorf("cut by %d: %v", cut, v.Problems)
		}
	}
}

func faults(v Verification) string {
	var all []Fault
	for _, p := range v.Problems {
		all = append(all, p.Fault)
	}
	return fmt.Sprint(all)
}

func TestSecretsAndLargeContentStayOut(t *testing.T) {
	l := open(t, t.TempDir())
	must(t, l.Decision(bash("1", "curl -H 'X: the-secret-value'", policy.Ask)))
	content := strings.Repeat("x", maxContent-8) + "the-secret-value" + strings.Repeat("y", 1<<20)
	args, _ := json.Marshal(map[string]string{"file_path": "a", "content": content})
	must(t, l.Decision(Decision{Call: call.Call{Tool: "Write", Input: args}}))
	must(t, l.Decision(Decision{Call: call.Call{Tool: "Bash", Input: []byte("{\"cut\n\xff the-secret-value")}}))
	must(t, l.Event(Event{Kind: "hook", Note: "the-secret-value"}))
	must(t, l.Close())
	text := testenv.Read(t, l.Path())
	if strings.Contains(text, "the-secr") || len(text) > 3*maxContent || !strings.Contains(text, fmt.Sprint(len(content), " bytes, sha256:")) {
		t.Errorf("%.9000s", text)
	}
	for line := range strings.Lines(text) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}

func TestWritesThatMustFail(t *testing.T) {
	home := t.TempDir()
	l := open(t, home)
	must(t, l.Close())
	must(t, l.Close())
	if l.Event(Event{}) == nil {
		t.Error("a record after the seal")
	}
	testenv.Write(t, home, "notes.txt", "my notes\n")
	if _, err := Open(Options{Path: filepath.Join(home, "notes.txt"), Redact: redact.New().String}); err == nil || testenv.Read(t, home, "notes.txt") != "my notes\n" {
		t.Errorf("appending to another kind of file: %v", err)
	}
	if _, err := Open(Options{Home: home, Key: "nonsense"}); err == nil || !strings.Contains(err.Error(), KeyVariable) {
		t.Errorf("a bad key: %v", err)
	}
}

func TestKeysAsTheyAreSaved(t *testing.T) {
	text := NewKey()
	key, err := ParsePrivateKey(text)
	must(t, err)
	public := FormatKey(PublicKey(key))
	for _, form := range []string{
		text, byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n"), strings.Split(text, "\n")[1],
		public + "\r\n", "-----BEGIN PUBLIC KEY-----\n" + public + "\n-----END PUBLIC KEY-----",
	} {
		if got, err := ParsePublicKey(form); err != nil || !got.Equal(PublicKey(key)) {
			t.Errorf("%q: %v", form, err)
		}
	}
}

func BenchmarkDecision(b *testing.B) {
	l, d := open(b, b.TempDir()), bash("1", "go test ./... 2>&1 | tail -20", policy.Allow)
	defer l.Close()
	for b.Loop() {
		must(b, l.Decision(d))
	}
}

func BenchmarkOpenAndSeal(b *testing.B) {
	home := b.TempDir()
	for b.Loop() {
		must(b, open(b, home).Close())
	}
}
