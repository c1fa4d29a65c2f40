package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/audit"
	"github.com/belay-agent/belay/providers/mock"
)

// auditRecords returns the records of one type.
func (w *world) auditRecords(kind string, log ...string) (records []audit.Record) {
	w.t.Helper()
	for line := range strings.Lines(w.run(0, append([]string{"audit", "show", "--json", "--type", kind}, log...)...).stdout) {
		var r audit.Record
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			w.t.Fatal(err)
		}
		records = append(records, r)
	}
	return records
}

// auditedRun makes a call that is allowed, one that needs approval and one that is denied.
func auditedRun(t *testing.T, arguments ...string) *world {
	w := newWorld(t, "a.txt", "hello\n").tools(`{"permissions": {"deny": ["Bash(git push:*)"]}}`)
	w.script(bash("cat a.txt"), bash("npm test -- --watch=false"), bash("git push origin main"))
	contains(t, w.run(3, append([]string{"-p", "go"}, arguments...)...).stderr, "Bash(npm test")
	return w
}

func TestAuditRecordsEachDecision(t *testing.T) {
	w := auditedRun(t)
	contains(t, w.run(0, "audit", "verify").stdout, "intact and sealed", strings.TrimSpace(w.run(0, "audit", "key").stdout))
	records := w.auditRecords("decision")
	if len(records) != 3 {
		t.Fatalf("%d decisions", len(records))
	}
	allowed, asked, denied := records[0], records[1], records[2]
	if !allowed.Ran() || allowed.Grant == nil || len(allowed.Grant.Write) > 0 || allowed.Sandbox == "" || allowed.Policy == "" || len(allowed.Input) == 0 {
		t.Errorf("allowed: %+v", allowed)
	}
	if asked.Ran() || asked.Decision != policy.Ask || asked.Approver != audit.Nobody {
		t.Errorf("asked: %+v", asked)
	}
	if rule := denied.Rules[0]; denied.Ran() || rule.Line != 1 || filepath.Base(rule.File) != "tools.json" {
		t.Errorf("denied: %+v", denied)
	}
	if outcomes := w.auditRecords("outcome"); len(outcomes) != 1 || outcomes[0].ID != allowed.ID {
		t.Errorf("outcomes: %+v", outcomes)
	}
	shown := w.run(0, "audit", "show", "--decision", "deny").stdout
	contains(t, shown, "git push origin main")
	lacks(t, shown, "cat a.txt")
	contains(t, w.run(0, "audit", "report").stdout, "1 allowed, 0 approved, 2 stopped", "`git push origin main`", "intact and sealed")
	contains(t, w.run(0, "audit", "report", "--html").stdout, "<!doctype html>", "Timeline", "git push origin main")
}

func TestAuditVerifyNamesTampering(t *testing.T) {
	w := auditedRun(t, "--audit-log", "log.jsonl")
	text := w.read("log.jsonl")
	lines := slices.Collect(strings.Lines(text))
	for want, tampered := range map[string]string{
		"edited: record 2":         strings.Replace(text, "cat a.txt", "cat b.txt", 1),
		"record 3 is missing":      strings.Replace(text, lines[2], "", 1),
		"record 2 comes after":     strings.Replace(text, lines[1]+lines[2], lines[2]+lines[1], 1),
		"cut off: record 2":        lines[0] + lines[1][:200],
		"no seal after record 2: ": lines[0] + lines[1],
	} {
		w.write("tampered.jsonl", tampered)
		contains(t, w.run(1, "audit", "verify", "tampered.jsonl").stdout, want)
		contains(t, w.run(0, "audit", "report", "tampered.jsonl").stdout, want)
	}
	contains(t, w.run(2, "audit", "verify", "missing.jsonl").stderr, "missing.jsonl")
}

func TestAuditWithAKeyFromCI(t *testing.T) {
	ci, reviewer := newWorld(t), newWorld(t)
	private, log := filepath.Join(ci.home, "ci.pem"), filepath.Join(ci.home, "log.jsonl")
	reviewer.write("audit.pub", ci.run(0, "audit", "keygen", private).stdout)
	ci.run(1, "audit", "keygen", private)
	ci.env = append(ci.env, audit.KeyVariable+"="+testenv.Read(t, private))
	ci.script(bash("env")).run(0, "-p", "go", "-y", "--audit-log", log)
	lacks(t, ci.results(1)[0].Text, audit.KeyVariable)

	ci.run(0, "audit", "verify", log)
	contains(t, reviewer.run(1, "audit", "verify", log).stdout, "unknown key")
	reviewer.run(0, "audit", "verify", log, "--key", "audit.pub")
	reviewer.run(1, "audit", "verify", log, "--key", strings.TrimSpace(reviewer.run(0, "audit", "key").stdout))
	reviewer.run(2, "audit", "verify", log, "--key", "nonsense")
}

func TestAuditReplayAndSuggest(t *testing.T) {
	w := auditedRun(t)
	contains(t, w.run(0, "audit", "replay").stdout, "0 of 3 verdicts changed")
	w.run(0, "audit", "replay", "-y") // Each record keeps its mode.

	w.write("strict.json", `{"permissions": {"deny": ["Read(a.txt)", "Bash(git push:*)"]}}`)
	contains(t, w.run(1, "audit", "replay", "--tools", "strict.json").stdout, "allow -> deny  Bash cat a.txt", "Read(a.txt)", "1 of 3")

	w.write("suggested.json", w.run(0, "audit", "suggest").stdout)
	contains(t, w.run(1, "audit", "replay", "--tools", "suggested.json", "--deny", "Bash(git push:*)").stdout, "ask -> allow  Bash npm test", "1 of 3")
}

func TestAuditOfSeveralProcesses(t *testing.T) {
	const processes, each = 12, 5
	shared := newWorld(t, "a.txt", "hello\n")
	var waits []func() outcome
	for range processes {
		w := *shared
		w.env = slices.Clone(w.env)
		_, wait := w.script(slices.Repeat([]mock.Turn{calls("LS", args{})}, each)...).start("-p", "go", "--audit-log", "log.jsonl")
		waits = append(waits, wait)
	}
	for _, wait := range waits {
		if o := wait(); o.code != 0 {
			t.Errorf("%+v", o)
		}
	}
	contains(t, shared.run(0, "audit", "verify", "log.jsonl").stdout, fmt.Sprint("of ", processes, " runs"))
	if n := len(shared.auditRecords("decision", "log.jsonl")); n != processes*each {
		t.Errorf("%d decisions", n)
	}
}

func TestSecretsReachNoProviderTranscriptOrLog(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	const value = "correct-horse-9"
	token := "ghp_" + strings.Repeat("a1B2", 9)
	w := newWorld(t, ".env", "DB_PASSWORD="+value+"\n", "notes.txt", fmt.Sprintln("db", value, "api", apiKey, "github", token))
	notes := w.read("notes.txt")
	w.script(
		calls("Read", args{"file_path": "notes.txt"}),
		bash("cat notes.txt; base64 -w0 notes.txt"),
		calls("Grep", args{"pattern": "github", "output_mode": "content"}),
		calls("Write", args{"file_path": "notes.txt", "content": "db [REDACTED:secret]\n"}),
		bash("rm notes.txt # "+token))
	o := w.run(0, "-p", "the password is "+value, "-y", "--json")
	results := w.results(5)
	for _, result := range results[:3] {
		succeeded(t, result, "[REDACTED:secret]", "[REDACTED:github-token]")
	}
	errored(t, results[3])
	if w.run(0, "undo"); w.read("notes.txt") != notes {
		t.Error("a mark was written over a real value, or undo lost one")
	}
	sent, _ := json.Marshal(w.last().Messages)
	lacks(t, string(sent)+o.stdout+o.stderr, value, apiKey, token)
	err := filepath.WalkDir(w.belayHome, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			stored := path + testenv.Read(t, path)
			// A checkpoint keeps a token that belay knows only by its shape, or it couldn't restore the file.
			if lacks(t, stored, value, apiKey); !strings.Contains(path, "checkpoints") {
				lacks(t, stored, token)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheDocumentedWorkflow(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	actionlint := testenv.Need(t, "actionlint")
	_, workflow, _ := strings.Cut(testenv.Read(t, "../../docs/ci.md"), "```yaml\n")
	workflow, _, _ = strings.Cut(workflow, "```")
	lint := exec.Command(actionlint, "-")
	lint.Dir, lint.Stdin = t.TempDir(), strings.NewReader(workflow)
	if out, err := lint.CombinedOutput(); err != nil || workflow == "" {
		t.Fatalf("%v: %s", err, out)
	}

	// The steps that use belay are run as they are written.
	w := newWorld(t, "a.txt", "old\n", ".belay/tools.json", `{"permissions": {"deny": ["Bash(git push:*)"]}}`)
	w.write("audit.pub", w.run(0, "audit", "keygen", filepath.Join(w.home, "ci.pem")).stdout)
	base := strings.TrimSpace(testenv.Git(t, w.commit().work, "rev-parse", "HEAD"))
	w.write(".belay/tools.json", "{}")
	w.commit().script(bash("echo new > a.txt"), bash("git push"))
	w.env = append(w.env, "BASE="+base, "RUNNER_TEMP="+w.home, "GITHUB_STEP_SUMMARY="+filepath.Join(w.home, "summary.md"),
		"AUDIT_PUBLIC_KEY="+strings.TrimSpace(w.read("audit.pub")), audit.KeyVariable+"="+testenv.Read(t, w.home, "ci.pem"),
		"PATH="+filepath.Dir(w.binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	testenv.Write(t, w.belayHome, "settings.json", fmt.Sprintf(`{"models": {%q: {"price": {"input": 1, "output": 1}}}}`, mock.Model))
	for _, step := range regexp.MustCompile(`run: \|\n((?: {10}belay .*\n(?: {12}.*\n)*)+)`).FindAllStringSubmatch(workflow, -1) {
		shell := exec.Command(testenv.Need(t, "bash"), "-ec", step[1])
		shell.Dir, shell.Env = w.work, w.env
		if out, err := shell.CombinedOutput(); err != nil {
			t.Fatalf("%s%v: %s", step[1], err, out)
		}
	}
	contains(t, testenv.Read(t, w.home, "summary.md"), "intact and sealed", "1 allowed, 0 approved, 1 stopped", base)
}

func TestAuditCommandsFindTheConfiguredLog(t *testing.T) {
	w := newWorld(t).script(bash("echo recorded"))
	testenv.Write(t, w.belayHome, "settings.json", `{"logFile": "all.jsonl"}`)
	w.run(0, "-p", "go")
	contains(t, w.run(0, "audit", "verify").stdout, "all.jsonl: intact")
}

func TestChangesOfTrustAreLogged(t *testing.T) {
	w := newWorld(t, ".belay/tools.json", `{"permissions": {"allow": ["Bash(make)"]}}`)
	w.script(bash("echo recorded")).run(0, "-p", "go")
	w.run(0, "trust", "--yes")
	w.run(0, "trust", "--revoke")
	all := filepath.Join(w.belayHome, "audit")
	w.run(0, "audit", "verify", all)
	contains(t, w.run(0, "audit", "show", all).stdout, "trust, to trusted, by user", "to untrusted")
	contains(t, w.run(0, "audit", "show").stdout, "echo recorded")
}
