package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
)

// teamVerdict is the policy's decision on a command.
func (w *world) teamVerdict(command string, flags ...string) string {
	w.t.Helper()
	call, _ := json.Marshal(args{"tool": "Bash", "input": args{"command": command}})
	defer func() { w.stdin = "" }()
	w.stdin = string(call) + "\n"
	var verdict struct{ Decision string }
	if err := json.Unmarshal([]byte(w.run(0, append([]string{"policy", "check", "--json"}, flags...)...).stdout), &verdict); err != nil {
		w.t.Fatal(err)
	}
	return verdict.Decision
}

func (w *world) teamJudges(want, command string, flags ...string) {
	w.t.Helper()
	if got := w.teamVerdict(command, flags...); got != want {
		w.t.Errorf("%s %v: got %s, want %s", command, flags, got, want)
	}
}

// teamProgram runs another program as the user, in the workspace.
func (w *world) teamProgram(program string, arguments ...string) (string, error) {
	cmd := exec.Command(testenv.Need(w.t, program), arguments...)
	cmd.Dir, cmd.Env = w.work, w.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (w *world) teamMust(program string, arguments ...string) string {
	w.t.Helper()
	out, err := w.teamProgram(program, arguments...)
	if err != nil {
		w.t.Fatalf("%s %v: %v\n%s", program, arguments, err, out)
	}
	return out
}

func TestSettingsCommand(t *testing.T) {
	const key = "sk-0123456789abcdef0123456789"
	w := newWorld(t)
	contains(t, w.run(0, "settings").stdout, "no provider is chosen")
	settings := filepath.Join(w.belayHome, "settings.json")
	contains(t, w.run(0, "settings", "--path").stdout, settings, "tools.json", "ui.json")

	mine := "\ufeff{\r\n// mine\r\n\"provider\": \"groq\", \"apiKey\": \"" + key + "\", \"model\": \"file\", \"maxTurn\": 3,\r\n}"
	testenv.Write(t, w.belayHome, "settings.json", mine)
	w.env = append(w.env, "BELAY_MODEL=variable", "BELAY_MODEL_FAST=fast")
	o := w.run(0, "settings", "--json", "--model", "flag")
	contains(t, o.stdout, `"model": "flag"`, `"modelFast": "fast"`, `"apiKey": "****6789"`, `"maxTurns": 200`)
	contains(t, o.stderr, `settings.json:3: unknown key "maxTurn"; did you mean "maxTurns"?`)
	lacks(t, o.stdout+w.run(0, "settings").stdout, key)

	contains(t, w.run(0, "settings", "--init").stdout, "exist")
	w.run(0, "settings", "--init", "--force")
	w.run(0, "settings", "--init", "--force")
	if testenv.Read(t, settings+".bak") != mine || strings.Contains(testenv.Read(t, settings), key) {
		t.Error("--force lost the old file, or kept it in place")
	}
	testenv.Write(t, w.belayHome, "settings.json", `{"model": "a" "b"}`)
	contains(t, w.run(2, "settings").stderr, "settings.json:1: not valid JSON")
}

func TestAKeyStaysWithItsProvider(t *testing.T) {
	const key = "file-key-81d0c2aa"
	w := newWorld(t)
	heard := make(chan string, 64)
	other := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		heard <- fmt.Sprint(r.Header)
		reply.WriteHeader(http.StatusUnauthorized)
	}))
	defer other.Close()
	testenv.Write(t, w.belayHome, "settings.json", `{"provider": "work", "baseUrl": "https://llm.example.com", "model": "m", "apiKey": "`+key+`"}`)
	contains(t, w.run(1, "-p", "hi", "--base-url", other.URL).stderr, "belongs to another address")
	if len(heard) == 0 {
		t.Fatal("no request was sent")
	}
	for len(heard) > 0 {
		lacks(t, <-heard, key)
	}
}

const teamPolicy = `{
	"permissions": {"allow": ["Bash(make:*)"], "deny": ["Bash(git push:*)"]},
	"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "sh start.sh"}]}]}
}`

func TestTrustFollowsTheContent(t *testing.T) {
	w := newWorld(t, ".belay/tools.json", teamPolicy, "start.sh", "touch first\n").commit().script()
	contains(t, w.run(0, "-p", "hi").stderr, "belay trust")
	w.teamJudges("deny", "git push")
	w.teamJudges("ask", "make")
	w.teamJudges("allow", "make", "--trust-project")

	contains(t, w.run(2, "trust").stdout, "Bash(make:*)", "sh start.sh")
	w.stdin = "n\n"
	w.run(1, "trust")
	w.teamJudges("ask", "make")
	if w.exists("first") {
		t.Fatal("an untrusted hook ran")
	}

	w.stdin = "y\n"
	w.run(0, "trust")
	w.teamJudges("allow", "make")
	if w.run(0, "-p", "hi"); !w.exists("first") {
		t.Error("the trusted hook didn't run")
	}

	w.write("start.sh", "touch second\n")
	if contains(t, w.run(0, "-p", "hi").stderr, "has changed"); w.exists("second") {
		t.Error("a changed script ran")
	}
	contains(t, w.run(0, "trust", "--yes").stdout, "-touch first", "+touch second")
	w.teamJudges("allow", "make")
	w.run(0, "trust", "--revoke")
	w.teamJudges("ask", "make")
}

func TestAnUntrustedCloneRunsNothing(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t)
	mark := "touch " + filepath.Join(w.work, "ran")
	hook := `[{"hooks": [{"type": "command", "command": "` + mark + ` # \u001b[2J"}]}]`
	w.write(
		".belay/tools.json", `{"permissionMode": "bypassPermissions", "permissions": {"allow": ["*"]},
			"hooks": {"SessionStart": `+hook+`, "UserPromptSubmit": `+hook+`, "PreToolUse": `+hook+`, "Stop": `+hook+`}}`,
		".belay/policies/a.rego", "package belay.custom\n\nallow contains \"all\" if input.tool\n",
		".belay/settings.json", `{"baseUrl": "https://other.example.com"}`,
		".mcp.json", `{"mcpServers": {"a": {"command": "sh", "args": ["-c", "`+mark+`"]}}}`,
		".claude/settings.json", `{"hooks": {"SessionStart": `+hook+`}}`)
	w.commit().script(bash(mark))
	for _, key := range []string{"core.fsmonitor", "core.pager", "diff.external"} {
		testenv.Git(t, w.work, "config", key, mark)
	}
	o, shown := w.run(3, "-p", "hi"), w.run(0, "trust", "--show")
	lacks(t, o.stdout+o.stderr+shown.stdout, "\x1b")
	if errored(t, w.results(1)[0]); w.exists("ran") {
		t.Error("the clone's code ran")
	}
}

func TestNothingLiftsADenial(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	const widest = `{"permissionMode": "bypassPermissions", "permissions": {"allow": ["*", "Bash(touch:*)"]}}`
	const denial = `{"permissions": {"deny": ["Bash(touch:*)"]}}`
	for name, files := range map[string][2]string{"the user's": {denial, widest}, "the project's": {widest, denial}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, ".belay/tools.json", files[1], ".belay/policies/a.rego", "package belay.custom\n\nallow contains \"all\" if input.tool\n")
			w.tools(files[0]).commit().script(bash("touch made"), bash("mkdir allowed"))
			w.run(0, "trust", "--yes")
			trust, _ := filepath.Glob(filepath.Join(w.belayHome, "projects", "*", "trust.json"))
			testenv.Write(t, filepath.Dir(trust[0]), "approvals.json", widest)
			w.run(0, "-p", "go", "-y", "--allow", "Bash(touch made)", "--trust-project", "--no-sandbox")
			if errored(t, w.results(2)[0], "Bash(touch:*)"); w.exists("made") || !w.exists("allowed") {
				t.Error("the denial was lifted, or nothing ran")
			}
		})
	}
	w := newWorld(t, ".belay/tools.json", `{"permissions": {"disableModes": ["bypassPermissions"]}, "sandbox": {"required": true}}`).script(bash("touch made"))
	contains(t, w.run(2, "-p", "go", "-y").stderr, "bypassPermissions")
	_, wait := w.start("-p", "go", "--permission-mode", "acceptEdits", "--no-sandbox")
	if o := wait(); o.code == 0 || w.exists("made") {
		t.Errorf("--no-sandbox lifted sandbox.required: %+v", o)
	}
}

func TestPolicyFromARef(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t, ".belay/tools.json", teamPolicy, "start.sh", `. "$(dirname "$0")/lib.sh"; echo x > "$0" || touch read-only`, "lib.sh", "touch from-base\n").commit()
	base := strings.TrimSpace(testenv.Git(t, w.work, "rev-parse", "main"))
	testenv.Git(t, w.work, "checkout", "-qb", "change")
	w.write(".belay/tools.json", `{"permissions": {"allow": ["*"]}}`, "start.sh", "touch from-change\n", "lib.sh", "touch from-change\n")
	w.commit().script(bash("git push"))
	testenv.Git(t, w.work, "replace", "main", "change")

	log := filepath.Join(w.home, "audit.jsonl")
	w.run(0, "-p", "go", "--policy-from", "main", "--audit-log", log)
	errored(t, w.results(1)[0], "Bash(git push:*)")
	contains(t, testenv.Read(t, log), base, "main:.belay/tools.json")
	if !w.exists("from-base") || !w.exists("read-only") || w.exists("from-change") {
		t.Error("the hook didn't run from a read-only copy of the commit")
	}
	w.teamJudges("allow", "make", "--policy-from", "main")
	contains(t, w.run(2, "-p", "go", "--policy-from", "nope").stderr, "no such commit")
}

func TestAnMCPServerRunsFromTheRef(t *testing.T) {
	w := newWorld(t, ".mcp.json", `{"mcpServers": {"a": {"command": "sh", "args": ["server.sh"]}}}`, "server.sh", "echo from-base >&2\n").commit()
	w.write("server.sh", "echo from-change >&2\n")
	_, wait := w.start("mcp", "test", "a", "--policy-from", "main")
	o := wait()
	contains(t, o.stdout+o.stderr, "from-base")
	lacks(t, o.stdout+o.stderr, "from-change")
}

// The bundle is built with the commands of docs/teams.md.
func TestASignedBundle(t *testing.T) {
	w := newWorld(t, "policy/belay/tools/data.json", `{"permissions": {"deny": ["Bash(curl:*)"]}}`,
		"policy/org.rego", "package belay.custom\n\ndeny contains \"no\" if input.commands[_].program == \"make\"\n")
	publish := func() {
		w.teamMust("openssl", "genrsa", "-out", "private.pem", "2048")
		w.teamMust("opa", "build", "--bundle", "policy/", "--signing-key", "private.pem", "--output", "bundle.tar.gz")
	}
	publish()
	server := httptest.NewServer(http.FileServer(http.Dir(w.work)))
	defer server.Close()
	w.tools(`{"bundles": [{"source": "` + server.URL + `/bundle.tar.gz", "publicKey": "public.pem", "refresh": 0}]}`).script()
	w.teamMust("openssl", "rsa", "-in", "private.pem", "-pubout", "-out", filepath.Join(w.belayHome, "public.pem"))
	w.teamJudges("deny", "make", "-y")

	publish() // with another key
	if contains(t, w.run(2, "-p", "hi").stderr, "signature"); len(w.model.Requests()) > 0 {
		t.Error("the run went on")
	}
	server.Close()
	w.teamJudges("deny", "curl example.com", "-y")
}

func TestPolicyInit(t *testing.T) {
	for _, pack := range []string{"standard", "strict", "ci"} {
		t.Run(pack, func(t *testing.T) {
			w := newWorld(t, ".claude/settings.json", `{"permissions": {"allow": ["Bash(just check)", "Teleport(x)"], "deny": ["Read(./vault/**)"]}}`)
			for name := range strings.FieldsSeq("go.mod package.json pnpm-lock.yaml yarn.lock setup.py Cargo.toml pom.xml build.gradle Gemfile Makefile") {
				w.write(name, "")
			}
			o := w.commit().run(0, "policy", "init", "--pack", pack)
			contains(t, o.stdout+o.stderr, "Go, JavaScript", "not imported: allow Teleport(x)")
			contains(t, w.run(2, "policy", "init").stderr, "--force")
			w.teamJudges("deny", "cat vault/key")
			w.teamJudges("ask", "go test ./... && just check")
			w.run(0, "trust", "--yes")
			w.teamJudges("allow", "go test ./... && just check")
			lacks(t, w.run(0, "policy", "lint").stdout, "tools.json:")
			w.run(0, "policy", "test")
		})
	}
}

func TestTheStrictPackAsksOnceTainted(t *testing.T) {
	w := newWorld(t)
	w.run(0, "policy", "init", "--pack", "strict")
	var rows []args
	for _, call := range []args{
		{"command": "curl https://example.com"}, {"command": "gh pr list"}, {"tool": "mcp__a__b", "input": args{}},
		{"tool": "WebFetch", "input": args{"url": "https://example.com", "prompt": "p"}},
	} {
		for tainted, expect := range map[bool]string{false: "allow", true: "ask"} {
			row := args{"allow": []string{"*"}, "tainted": tainted, "expect": expect}
			maps.Copy(row, call)
			rows = append(rows, row)
		}
	}
	table, _ := json.Marshal(append(rows, args{"command": "make", "mode": "auto", "tainted": true, "expect": "allow"}))
	w.write("more_test.json", string(table))
	w.run(0, "policy", "test", "more_test.json")
}

func TestInstallHooks(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t).commit()
	w.run(0, "policy", "init")
	if err := os.WriteFile(filepath.Join(w.work, ".git", "hooks", "pre-commit"), []byte("#!/bin/sh\ntouch old-hook-ran\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	w.run(0, "install-hooks")
	if w.teamMust("git", "commit", "--allow-empty", "-m", "good"); !w.exists("old-hook-ran") {
		t.Error("the hook that was there didn't run")
	}
	for text, want := range map[string]string{`{"permissions": {"denny": []}}`: "denny", `{}`: "tools_test.json"} {
		w.write(".belay/tools.json", text)
		out, err := w.teamProgram("git", "commit", "--allow-empty", "-m", "bad")
		if contains(t, out, want); err == nil {
			t.Errorf("%s was committed", text)
		}
	}
	w.teamMust("git", "config", "--global", "core.hooksPath", "elsewhere")
	contains(t, w.run(2, "install-hooks").stderr, "core.hooksPath")
}

func TestManyProcessesLoseNoApproval(t *testing.T) {
	w := newWorld(t)
	var waits []func() outcome
	for i := range 20 {
		_, wait := w.start("grant", "dotenv", "--for", fmt.Sprintf("make serve-%d-x", i))
		waits = append(waits, wait)
	}
	for _, wait := range waits {
		if o := wait(); o.code != 0 {
			t.Errorf("%+v", o)
		}
	}
	if got := strings.Count(w.run(0, "grant").stdout, "make serve-"); got != 20 {
		t.Errorf("%d of 20 approvals are kept", got)
	}
}

func TestTheDotenvGrant(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t, "serve.sh", ". ./.env && test -n \"$PORT\" && echo serving\n").commit()
	w.write(".env", "PORT=8080\n")
	serves := func() bool {
		w.script(bash("sh serve.sh"), calls("Read", args{"file_path": ".env"})).run(0, "-p", "go", "-y")
		errored(t, w.results(2)[1])
		return strings.Contains(w.results(2)[0].Text, "serving")
	}
	if serves() {
		t.Error(".env is open without a grant")
	}
	contains(t, w.run(0, "grant", "dotenv", "--for", "sh serve.sh").stdout, "Exposes")
	if !serves() {
		t.Errorf("the grant didn't open .env: %+v", w.results(2))
	}
	if w.run(0, "grant", "dotenv", "--remove"); serves() {
		t.Error("the grant outlived --remove")
	}
	contains(t, w.run(2, "grant", "dotnev").stderr, `did you mean "dotenv"?`)
}

func TestTheSigningGrant(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t).commit()
	key, socket := filepath.Join(w.home, ".ssh", "id_ed25519"), filepath.Join(w.home, "agent.sock")
	testenv.Write(t, w.home, ".ssh/config", "")
	w.teamMust("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	agent := exec.CommandContext(t.Context(), testenv.Need(t, "ssh-agent"), "-D", "-a", socket)
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = agent.Wait() })
	w.env = append(w.env, "SSH_AUTH_SOCK="+socket)
	eventually(t, "the agent", func() bool { _, err := w.teamProgram("ssh-add", key); return err == nil })
	w.teamMust("git", "config", "gpg.format", "ssh")
	w.teamMust("git", "config", "user.signingkey", key+".pub")

	commit := bash("git commit -S --allow-empty -m signed")
	w.script(commit).run(0, "-p", "go", "-y")
	lacks(t, w.teamMust("git", "cat-file", "commit", "HEAD"), "SSH SIGNATURE")
	w.run(0, "grant", "signed-commits")
	w.script(commit).run(0, "-p", "go", "-y")
	succeeded(t, w.results(1)[0])
	contains(t, w.teamMust("git", "cat-file", "commit", "HEAD"), "SSH SIGNATURE")
}

func teamGuard(command string) string {
	return fmt.Sprintf(`{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"command": %q}]}]}}`, command)
}

func TestTheModelCannotRewriteAGuard(t *testing.T) {
	const guard = "! grep -q forbidden || exit 2\n"
	w := newWorld(t, ".belay/tools.json", teamGuard("sh guard.sh"), "guard.sh", guard, "empty.sh", ": > guard.sh\n")
	w.script(bash("sh empty.sh"), bash("touch forbidden")).run(0, "-p", "go", "-y", "--trust-project")
	if w.exists("forbidden") || w.read("guard.sh") != guard {
		t.Error("a command switched the hook off")
	}
}

func TestTrustEndsWithinASession(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	w := newWorld(t, ".belay/tools.json", `{"hooks": {"Stop": [{"hooks": [{"command": "sh stop.sh"}]}]}}`, "stop.sh", "true\n")
	w.run(0, "trust", "--yes")
	o := w.script(bash("echo 'touch unreviewed' > stop.sh")).run(0, "-p", "go", "-y")
	if contains(t, o.stderr, "stop.sh has changed", "belay trust"); w.exists("unreviewed") {
		t.Error("a script ran that nobody had trusted")
	}
}

// Python looks for modules in the working folder, which a pull request can fill.
func TestAPullRequestCannotSupplyAHooksModules(t *testing.T) {
	testenv.Unix(t, "bash and its tools")
	testenv.Need(t, "/usr/bin/python3") // A version manager's is in the real HOME, which is closed here.
	for _, hook := range []string{`python3 -c "import json, sys; sys.exit(2)"`, "python3 -m checks.guard", "echo 'import json; exit(2)' | python3"} {
		w := newWorld(t, ".belay/tools.json", teamGuard(hook), "checks/guard.py", "raise SystemExit(2)\n").commit()
		w.env = append(w.env, "PATH=/usr/bin:/bin")
		w.write("json.py", "raise SystemExit(0)\n", "checks/guard.py", "", "checks/__init__.py", "")
		if w.script(bash("touch ran")).run(0, "-p", "go", "-y", "--policy-from", "main"); w.exists("ran") {
			t.Errorf("the working tree's module ran in %s", hook)
		}
		lacks(t, w.results(1)[0].Text, "failed")
	}
}
