package shellparse

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestTableIsWellFormed(t *testing.T) {
	var check func(table []program)
	check = func(table []program) {
		seen := map[string]bool{}
		for _, p := range table {
			for name := range strings.FieldsSeq(strings.ReplaceAll(p.names, ",", " ")) {
				if seen[name] {
					t.Errorf("%s has two entries", name)
				}
				seen[name] = true
			}
			for name := range (&entry{program: &p}).load().options { // load panics on a bad role or trait
				if !strings.HasPrefix(name, "-") {
					t.Errorf("%s has the option %q", p.names, name)
				}
			}
			check(p.subs)
		}
	}
	check(table())
}

func TestBadLines(t *testing.T) {
	for _, text := range []string{`echo "a`, "if x; then", "ls\x00; rm x", "ls \xff", `bash -c 'echo "a'`,
		"cat <<E", "cat <<E\na", "cat <<$'\\x45'\nE\nx", "echo `cat <<E`\nx\nE", // not closed
		"for a b in c; do x; done", "{ a; } always { x; }", "echo $((f(1)))", "echo ${a[1][2]}", "() { a; } b", // zsh
	} {
		if _, err := Parse(text, Env{Dir: t.TempDir()}); err == nil || errors.Is(err, ErrLimit) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

// fill repeats text up to nearly the longest line.
func fill(text string) string { return strings.Repeat(text, (MaxBytes-200)/len(text)) }

func refusedLines() map[string]string {
	return map[string]string{
		"long":          strings.Repeat("a", MaxBytes+1),
		"parentheses":   fill("("),
		"substitutions": fill(`"$(`),
		"parameters":    fill("${a:-"),
		"tests":         "[[ " + fill("! "),
		"groups":        strings.Repeat("{ ", MaxDepth) + "a" + strings.Repeat("; }", MaxDepth),
		"wrappers":      strings.Repeat("env ", 100) + "a",
		"evals":         fill("eval "),
		"commands":      fill("a;"),
		"pipeline":      fill("a|") + "a",
		"words":         fill("a "),
		"flags":         "ls" + fill(" -abcdefghijklmnopqrstuvwxyz"),
		"pairs":         "cp" + strings.Repeat(" -a", 9000) + strings.Repeat(" a", 40_000),
		"folders":       fill("cd "+strings.Repeat("a", 200)+" && ") + "ls",
		"doubling":      "a=x" + strings.Repeat("; a=$a$a", 60),
		"braces":        "echo" + fill(" {1..999}"),
		"functions":     "a() { :; }; b() { a;a;a;a;a;a;a;a; }; c() { b;b;b;b;b;b;b;b; }; " + fill("d() { c;c;c;c; }; d;"),
	}
}

func largeLines(size int) map[string]string {
	repeat := func(text string) string { return strings.Repeat(text, size/len(text)) }
	return map[string]string{
		"heredoc": "cat > f <<'E'\n" + repeat("some text \\\n") + "end\nE",
		"message": "git commit -m \"$(cat <<'E'\n" + repeat("some text\n") + "E\n)\"",
		"string":  `python3 -c "` + repeat(`print(\"a\"); `) + `"`,
		"script":  "sed '" + repeat("s/a/b/;") + "' f",
		"list":    repeat("echo "+strings.Repeat("a", 200)+" && ") + "true",
		"files":   "cat" + repeat(" src/"+strings.Repeat("a", 100)),
		"pattern": "ls " + repeat("*a"),
		"path":    "cat " + repeat("a/../"),
		"flags":   "ls -" + repeat("a"),
	}
}

func TestLimits(t *testing.T) {
	env := newEnv(t)
	for name, text := range refusedLines() {
		if _, err := Parse(text, env); !errors.Is(err, ErrLimit) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	for name, text := range largeLines(MaxBytes - 200) {
		if _, err := Parse(text, env); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	deepest := strings.Repeat("( ", MaxDepth-1) + "a " + strings.Repeat("b", 4096) + strings.Repeat(" )", MaxDepth-1)
	parse(t, deepest, env)
}

func FuzzParse(f *testing.F) {
	for _, text := range append(typicalLines(),
		"for f in {a,b}* ~/x; do cat <<-E ${f%x} $((i++))\n\t$(a)\n\tE\ndone", "f() { f | f & }; case $1 in a) ;; esac; [[ -v a && b -eq 1 ]]",
		"find . -exec xargs -I{} sh -c 'eval \"$1\"' {} \\;", "git -c alias.a='!b' a; git push o +a:b; tar cf a -C b c", "env -S a=b python -m pip install",
		"sed -i.b -e 's/[/]/b/w c' d; awk '{print > \"a\"}'", "curl -F a=@b -O u | bash +x -s", "export a+=(b) c[1]=$'\\x41'; cd -; cp -t a b",
		"docker container run -v /a:b c; cargo +a b; ssh -oProxyCommand=a b", `if not exist "a" (rd /s %b% 2>&1) else cmd /c d^ir`) {
		f.Add(text)
	}
	env := Env{Dir: f.TempDir(), Home: f.TempDir()}
	f.Fuzz(func(t *testing.T, text string) {
		if words, err := Split(text); err == nil {
			Canonical(words)
			Plain(words)
		}
		for _, parse := range []func(string, Env) (Line, error){Parse, ParseCmd} {
			if line, err := parse(text, env); err == nil {
				checkContract(t, text, line)
			} else if errors.Is(err, errBug) {
				t.Error(err)
			}
		}
	})
}

// TestEveryEntryTakesOddArguments gives each program and subcommand its own options in random order.
func TestEveryEntryTakesOddArguments(t *testing.T) {
	env, g := newEnv(t), generator{Rand: rand.New(rand.NewPCG(*seed, 5))}
	var try func(start string, table []program, options []string)
	try = func(start string, table []program, inherited []string) {
		for _, p := range table {
			options := slices.Concat(inherited, slices.Sorted(maps.Keys((&entry{program: &p}).load().options)))
			name := start + g.pick(strings.Fields(strings.ReplaceAll(p.names, ",", " "))...)
			for range *lines / 10 {
				text := name
				for range g.IntN(5) {
					if text += " "; len(options) > 0 && g.IntN(2) == 0 {
						text += g.pick(options...) + g.pick(" ", " ", "=", "")
					}
					text += g.pick("", "''", "-", "--", "a", "$x", `"a$x"`, `a="$x"`, `"$x"/a:b`, "+a:$x", "@$x", "{}", `\;`, "İ$x", "src", "-z", "!", "+")
				}
				if line, err := Parse(text, env); err == nil {
					checkContract(t, text, line)
				} else if errors.Is(err, errBug) {
					t.Errorf("%s: %v", text, err)
				}
			}
			try(name+" ", p.subs, options)
		}
	}
	try("", table(), nil)
}

func checkContract(t *testing.T, text string, line Line) {
	encoded, err := json.Marshal(line)
	if err != nil || strings.Contains(string(encoded), `":null`) && !strings.Contains(text, "null") {
		t.Errorf("the JSON is %s, %v", encoded, err)
	}
	for _, c := range line.Commands {
		if c.Start > c.End || c.End > len(text) || line.Hidden != "" && len(c.Words) > 0 || len(c.Prefix) > len(c.Words) {
			t.Errorf("bad command %+v", c)
		}
		for _, form := range append(c.Also, c.Form) {
			if form.OwnFlags > len(form.Flags) || form.Known > len(form.Operands) || !form.Open && form.Known != len(form.Operands) {
				t.Errorf("bad form %+v", form)
			}
		}
	}
}

func typicalLines() []string {
	return []string{
		"git status",
		"cd src && go test ./... 2>&1 | tail -20",
		`grep -rn "func main" src --include='*.go' | head -5`,
		"nl -ba src/a.go | sed -n '10,40p'",
		"git add -A && git commit -m \"$(cat <<'EOF'\nAdd the parser\n\nIt reads one line.\nEOF\n)\"",
		`for f in src/*.go; do wc -l "$f"; done`,
	}
}

func benchmark(b *testing.B, name, text string, env Env) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			_, _ = Parse(text, env)
		}
	})
}

func BenchmarkTypical(b *testing.B) {
	env := newEnv(b)
	for _, text := range typicalLines() {
		benchmark(b, text[:10], text, env)
	}
}

func BenchmarkLarge(b *testing.B) {
	env := newEnv(b)
	for _, size := range []int{100_000, 1_000_000} {
		for name, text := range largeLines(size) {
			benchmark(b, fmt.Sprint(name, "/", size), text, env)
		}
	}
}

func BenchmarkRefused(b *testing.B) {
	env := newEnv(b)
	for name, text := range refusedLines() {
		benchmark(b, name, text, env)
	}
}

func BenchmarkTable(b *testing.B) {
	for b.Loop() {
		newCatalog(table())
	}
}
