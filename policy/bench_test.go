package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
)

// manyRules mixes the kinds of rule, many of them on the programs and folders that the calls use.
func manyRules(count int) []string {
	forms := []string{
		"allow Bash(npm run task%d:*)", "allow Bash(tool%d:*)", "deny Bash(git push remote%d:*)", "ask Bash(make target%d)",
		"allow Bash(go test ./pkg%d/*)", "deny Bash(rm --flag%d:*)", "deny Read(src/private%d/**)", "allow Edit(src/part%d/**)",
		"ask Edit(*.ext%d)", "allow Network(host%d.example.com)",
	}
	rules := []string{"allow Bash(npm test:*)", "deny Bash(git push --force:*)"}
	for i := len(rules); i < count; i++ {
		rules = append(rules, fmt.Sprintf(forms[i%len(forms)], i))
	}
	return rules
}

// BenchmarkJudge classifies and decides.
func BenchmarkJudge(b *testing.B) {
	f := newFixture(b)
	for _, count := range []int{1000, 10_000} {
		engine := f.engine(manyRules(count)...)
		for _, c := range [][2]string{
			{"allowed", "npm test -- --watch=false"}, {"denied", "git push -f origin main"}, {"asked", "cargo build --release"},
			{"reader", "grep -n main src/main.go"}, {"compound", "cd src && git status && npm test 2>&1 | tail -20"},
			{"commit", "git add -A && git commit -m fix && git log --oneline | head -3"},
			{"pipeline", "grep -rn main src | sort | uniq -c | head -20"},
			{"Read", "@Read src/main.go"}, {"Edit", "@Edit src/main.go"},
		} {
			request := f.request(policy.Default, c[1])
			b.Run(fmt.Sprintf("%d/%s", count, c[0]), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					engine.Judge(b.Context(), request)
				}
			})
		}
	}
}

func BenchmarkManyPaths(b *testing.B) {
	f := newFixture(b)
	for i := range 5000 {
		testenv.Write(b, f.work, fmt.Sprintf("many/file%d.txt", i), "")
	}
	engine := f.engine(manyRules(1000)...)
	for _, line := range []string{"wc -l many/*", "touch many/*", "rm -r many", strings.Repeat("make; ", 2000)} {
		b.Run(line[:5], func(b *testing.B) {
			for b.Loop() {
				f.judge(engine, policy.Default, line)
			}
		})
	}
}

func BenchmarkStart(b *testing.B) {
	f := newFixture(b)
	for _, count := range []int{5, 1000} {
		options := f.options(stackOf(manyRules(count)...))
		b.Run(fmt.Sprint("New/", count), func(b *testing.B) {
			for b.Loop() {
				_, err := policy.New(options)
				must(b, err)
			}
		})
		b.Run(fmt.Sprint("Boundary/", count), func(b *testing.B) {
			engine := f.engineOf(options)
			for b.Loop() {
				engine.Boundary()
			}
		})
		b.Run(fmt.Sprint("table/", count), func(b *testing.B) {
			for b.Loop() {
				f.engineOf(options)
			}
		})
	}
}
