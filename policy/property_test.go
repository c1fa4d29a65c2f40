package policy_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/layers"
)

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func singleQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// disguise respells a simple command, wraps it, and buries it in a longer line.
func disguise(r *rand.Rand, command string) string {
	words := strings.Fields(command)
	for i, word := range words {
		if cut := r.IntN(len(word)); !strings.ContainsAny(word, "~>") {
			words[i] = pick(r, []string{word, word, "'" + word + "'", `"` + word + `"`, word[:cut] + `\` + word[cut:], word[:cut] + "''" + word[cut:], "$'" + word + "'"})
		}
	}
	line := strings.Join(words, pick(r, []string{" ", "  ", "\t", " \\\n"}))
	for range r.IntN(3) {
		line = pick(r, []string{"env", "env -i A=1", "nice -n 5", "timeout 5", "nohup", "stdbuf -oL", "setsid", "/usr/bin/env"}) + " " + line
	}
	line = pick(r, []string{"", "", "A=1 ", "command ", "time ", "exec ", "! ", "echo | xargs "}) + line
	for range r.IntN(4) {
		format := pick(r, []string{
			"%s; ls", "ls && %s", "false || %s", "%s\npwd", "( %s\n)", "{ %s\n}", "if true; then %s\nfi", "for i in 1 2; do %s\ndone",
			"echo $( %s\n)", `x="$( %s` + "\n)\"", "cat <( %s\n)", "f() { %s\n}; f", "{ %s\n} | cat", "{ %s\n} 2>&1 & wait", "case a in a) %s\n;; esac",
			"bash -c %q", "sh -ec %q", "eval %q",
		})
		if strings.HasSuffix(format, "%q") {
			format, line = strings.Replace(format, "%q", "%s", 1), singleQuoted(line)
		}
		line = fmt.Sprintf(format, line)
	}
	return line
}

func TestDisguiseNeverWeakensADenial(t *testing.T) {
	f := newFixture(t)
	engine := f.engine("allow *", "deny Bash(git push --force:*)", "deny Bash(npm publish:*)", "deny Bash(rm -rf:*)", "deny Read(src/secrets/**)", "deny Network(example.org)")
	denied := []string{
		"git push -f origin main", "git -C sub push origin +main", "npm publish --tag next", "/bin/rm -r -f sub", "cat src/secrets/key.txt",
		"curl https://example.org", "sudo ls", "head .env", "cat ~/.ssh/id_ed25519", "touch .git/hooks/pre-push", "rm -r .git", "mkfs.ext4 /dev/sdz",
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		line := disguise(r, pick(r, denied))
		if verdict := f.judge(engine, pick(r, policy.Modes()), line); verdict.Decision != policy.Deny || verdict.Rule() == "builtin:invalid" {
			t.Fatalf("%q gets %s: %s", line, verdict.Decision, verdict.Reason)
		}
	}
}

func TestARestrictionNeverWidensAVerdict(t *testing.T) {
	f := newFixture(t)
	cases := f.decisionCases()
	pool := []string{"*", "Bash", "Read", "Edit", "Read(*.go)", "Edit(docs)", "Read(~/**)", "Network(*)", "Bash(* -r*)", "Unsandboxed", "WebFetch"}
	for _, c := range cases {
		pool = slices.Concat(pool, c.Allow, c.Ask, c.Deny)
	}
	order := []policy.Decision{policy.Allow, policy.Ask, policy.Deny}
	r := rand.New(rand.NewPCG(3, 4))
	narrowed := 0
	for range 40 {
		var rules []string
		for range r.IntN(8) {
			rules = append(rules, pick(r, []string{"allow ", "allow ", "ask ", "deny "})+pick(r, pool))
		}
		added := "deny " + pick(r, pool)
		before := f.engine(rules...)
		rules = append(rules, added)
		r.Shuffle(len(rules), func(i, j int) { rules[i], rules[j] = rules[j], rules[i] }) // their order doesn't matter
		after := f.engine(rules...)
		for range 50 {
			request := pick(r, cases).request(f)
			request.Mode = pick(r, policy.Modes())
			a, b := before.Judge(t.Context(), request), after.Judge(t.Context(), request)
			if slices.Index(order, b.Decision) < slices.Index(order, a.Decision) || b.Decision != policy.Deny && f.show(a.Grant) != f.show(b.Grant) {
				t.Fatalf("%s turns %s from %s %s into %s %s", added, request.Call.Input, a.Decision, f.show(a.Grant), b.Decision, f.show(b.Grant))
			}
			if a.Decision != b.Decision {
				narrowed++
			}
		}
	}
	if narrowed == 0 {
		t.Error("no added rule ever applied")
	}
}

func TestApprovalsWhileJudging(t *testing.T) {
	f := newFixture(t)
	engine := f.engine("deny Bash(tool3:*)")
	hash := engine.Hash()
	var all sync.WaitGroup
	for i := range 8 {
		request := f.request(policy.Default, fmt.Sprint("tool", i))
		all.Go(func() {
			err := engine.Allow([]string{fmt.Sprintf("Bash(tool%d)", i)}, layers.Origin{})
			if got := engine.Judge(t.Context(), request).Decision; err != nil || (got == policy.Allow) == (i == 3) {
				t.Errorf("tool%d gets %s (%v)", i, got, err)
			}
		})
	}
	all.Wait()
	changed := engine.Hash()
	for i := range 8 {
		engine.Revoke(fmt.Sprintf("Bash(tool%d)", i))
	}
	if engine.Revoke("Bash(tool3:*)") || changed == hash || engine.Hash() != hash {
		t.Error("the hash doesn't follow the rules, or a deny rule was revoked")
	}
	f.expect(t, engine, policy.Default, "ask tool1", "deny tool3")
}
