package shellparse

import (
	"context"
	goflag "flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/internal/testenv"
)

var (
	seed  = goflag.Uint64("seed", 1, "seed of the generated lines")
	lines = goflag.Int("lines", 300, "generated lines to try in each property test")
)

// generator writes lines as tokens. Its programs are the stand-ins p, q and r, and no token can
// start a path that leads out of the test's own folder.
type generator struct {
	*rand.Rand
	// branching adds forms that may skip a command, or whose values are not known.
	branching bool
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) word(depth int) []string {
	if g.branching && depth > 0 && g.IntN(4) == 0 {
		switch g.IntN(6) {
		case 0:
			return slices.Concat([]string{`"`, "$("}, g.list(depth-1), []string{")", `"`})
		case 1:
			return slices.Concat([]string{"`"}, g.simple(0), []string{"`"})
		case 2:
			return slices.Concat([]string{g.pick("${u:-", "${v:+", "${v#", "${v%", "${w/a/")}, g.word(depth-1), []string{"}"})
		case 3:
			return []string{"$((", g.pick("1", "n", "$n", "n++", "n=2", "h=1", "1/0"), g.pick("", "+2", "*n"), "))"}
		case 4:
			return slices.Concat([]string{"$("}, g.list(depth-1), []string{")"})
		default:
			return slices.Concat([]string{"<("}, g.list(depth-1), []string{")"})
		}
	}
	var parts []string
	for range 1 + g.IntN(2) {
		switch g.IntN(4) {
		case 0:
			parts = append(parts, "'", g.pick("a b", "", "$v", `\`, `"`, "*", "; q", "a\\\nb", "#"), "'")
		case 1:
			parts = append(parts, `"`, g.pick("a b", "", "$v", "${w}", "$e", `\"`, `\\`, `\a`, `\$v`, "'", "*", "~", "$HOME", "a \\\nb", "${v%b}"), `"`)
		default:
			parts = append(parts, g.pick("a", "b", "-x", "--y=z", `\ `, `\*`, `\;`, "${v}", "${w}", "${e}", "${s}", "*.txt", "[ab].txt", "d*", "?.md",
				"{a,b}", "{a,{b,c}}", "{1..3}", "{,x}", "a#b", "a#", `$'a\tb'`, `$'\x61'`, "=", "%", "é", "${v#a}",
				"${v^}", "${w^^}", "${v,,}", "${v:1}", "${w:0:3}", "${v:5:1}"))
		}
	}
	if g.IntN(12) == 0 {
		return []string{g.pick("~", "~/a", "o=~/a", "d/*", "*/f", "*/", ".*rc", "{}", "\"$(cat <<'E'\n$(q) `r` \\\nE\n)\"", `"$(pwd)"`, `"$PWD"`)}
	}
	return parts
}

func (g generator) simple(depth int) []string {
	tokens := []string{
		g.pick("", "", "", "", "CI=1 ", "v=z ", "env ", "env A=b ", "timeout 9 ", "nice -n 1 ", "command ", "nohup "),
		g.pick("p", "q", "r", "'p'", `\q`, `"r"`, "$c"),
	}
	for range g.IntN(3) {
		tokens = append(append(tokens, g.pick(" ", " ", "\t", " \\\n")), g.word(depth)...)
	}
	if g.IntN(6) == 0 {
		tokens = append(tokens, " ", g.pick(">out", ">>out", "2>&1", "<<<x", "&>log", ">&2", `>"$v"`))
	}
	return tokens
}

func (g generator) command(depth int) []string {
	around := func(before, after string) []string {
		return slices.Concat([]string{before}, g.list(depth-1), []string{after})
	}
	kinds := 12
	if g.branching {
		kinds = 24
	}
	switch kind := g.IntN(kinds); {
	case depth == 0 || kind < 3:
		return g.simple(depth)
	case kind == 3:
		return around("( ", " )")
	case kind == 4:
		return around("{ ", "\n}")
	case kind == 5:
		return slices.Concat(g.simple(depth), []string{" | "}, g.simple(depth))
	case kind == 6:
		return around("for v in "+g.pick("a b", "*.txt", `"x y" z`)+"; do ", "\ndone")
	case kind == 7:
		return []string{g.pick("v=", "w=", "export v=", "v+="), g.pick("x", "'x y'", "$w", `"$v$v"`, "~")}
	case kind == 8:
		return []string{g.pick("bash -c ", "eval ") + quote("v=a w=b e= s=c c=p; "+strings.Join(g.list(depth-1), ""))}
	case kind == 9:
		return around("( cd ~/project/d && { ", "\n} )")
	case kind == 10:
		return []string{"{ p <<", g.pick("E", "'E'", "-E", `"E"`, `\E`), "\n", g.pick("x", "$v", "\tx", "E x", `\$(q)`, "a \\\nb"), "\n", "E", "\n}"}
	case kind == 11:
		return slices.Concat([]string{"{ "}, g.simple(depth), []string{" #", g.pick(" q", "; q", " ' $(q)"), "\n", "}"})
	case kind == 12:
		return around("if "+g.pick("p", "! p", "cd none", "[ -f a.txt ]", `[[ $v == a* ]]`)+"; then ", "\n"+g.pick("fi", "else v=k; fi"))
	case kind == 13:
		return around("case $v in "+g.pick("a*", "z", "*")+") ", "\n"+g.pick(";;", ";&")+" b) q $v;; esac")
	case kind == 14:
		return around("while read v; do ", "\ndone <<<k")
	case kind == 15:
		return around("f() { ", "\np \"$@\" $1; }"+g.pick("", "; f a 'b c'"))
	case kind == 16:
		return []string{g.pick("cd d", "cd none", "cd ~/project", "cd -", "pushd d", "popd", "cd l", "exit", "break", "continue", "unset v", "shift", "false")}
	case kind == 17:
		return []string{g.pick("find . -name a.txt -exec q {} \\;", "echo a | xargs q", "echo a | xargs -I% q x%", "bash -c 'q \"$@\" $0' a b c", "trap 'q $v' EXIT")}
	case kind == 18:
		return slices.Concat([]string{"{ p <<", g.pick("E", "-E"), "\n"}, g.word(depth), []string{"\n", "E", "\n}"})
	case kind == 19:
		return slices.Concat([]string{g.pick("[[ ", "[[ -n ", "[[ a == ", "[[ a =~ ", "[[ 1 -eq ")}, g.word(depth), []string{" ]]"})
	case kind == 20:
		return slices.Concat([]string{g.pick("test ", "printf ", "read ", "unset ", "declare ", "local v=", "v=", "export w=", "time ", "! ", "v=1 export w=")}, g.word(depth))
	}
	return slices.Concat(g.command(depth-1), []string{g.pick(" && ", " || ", " | ", " & ")}, g.command(depth-1))
}

func (g generator) list(depth int) []string {
	tokens := g.command(depth)
	for range g.IntN(3) {
		tokens = append(append(tokens, g.pick("; ", "\n")), g.command(depth)...)
	}
	return tokens
}

// mutate inserts and drops tokens, to reach the corners where the parser and bash may differ.
func (g generator) mutate(tokens []string) []string {
	for range g.IntN(4) {
		i := g.IntN(len(tokens))
		if g.IntN(4) == 0 && len(tokens) > 1 {
			tokens = slices.Delete(tokens, i, i+1)
			continue
		}
		tokens = slices.Insert(tokens, i, g.pick("'", `"`, `\`, "\\\n", " \\\n", "\\\\\n", "\n", "\r", "#", " #", "$", "`", "(", ")", "{", "}", "[", "]", ",", ";",
			" ", "\t", "!", "=", "$(q)", "'$(q)'", "`q`", "<(q)", "\nq\n", "\nE\n", "E", "<<E ", "$h", "h", "'a[$(q)]'", " -v ", "@(", "$'", "${", "$((", "${v}E\n", "a[", "v=$(q) "))
	}
	return tokens
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

const preamble = `v=ab w='b  a' e= s='*.txt' c=q n=1 h='a[$(q)]'` + "\n"

// bench is a folder in which bash runs with stand-ins that record how they were called.
type bench struct {
	Env
	bash, bin string
	files     []string
}

func newBench(t *testing.T) *bench {
	b := &bench{Env: newEnv(t)}
	b.Temp, b.bin = "", b.Home+"/../bin"
	must(t, os.Mkdir(b.bin, 0o755))
	for name := range strings.FieldsSeq("bash env timeout nice nohup cat find xargs") {
		must(t, os.Symlink(testenv.Need(t, name), b.bin+"/"+name))
	}
	b.bash = b.bin + "/bash"
	for _, name := range []string{"p", "q", "r"} {
		script := "#!/bin/sh\ns=" + name + "; for a; do s=\"$s\x1f$a\"; done; cd -P .; printf '%s' \"$PWD\x1f$s\x1e\" >&3\n"
		must(t, os.WriteFile(b.bin+"/"+name, []byte(script), 0o755))
	}
	must(t, os.Mkdir(b.Dir+"/d", 0o755))
	must(t, os.Symlink("src/deep", b.Dir+"/l"))
	for name := range strings.FieldsSeq("a.txt b.txt c.md .xrc d/f d/g.txt") {
		must(t, os.WriteFile(b.Dir+"/"+name, nil, 0o644))
	}
	b.files = b.list(t)
	return b
}

func (b *bench) list(t *testing.T) (names []string) {
	must(t, filepath.WalkDir(b.Home, func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}))
	return names
}

// run returns each call as its folder and its words, and the files that the line made.
func (b *bench) run(t *testing.T, text string) (calls [][]string, made []string) {
	// The stand-ins record to a pipe, which stays open until the last background job ends.
	records, recorder, err := os.Pipe()
	must(t, err)
	defer records.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, b.bash, "--noprofile", "--norc", "-c", text)
	cmd.Dir, cmd.Env = b.Dir, []string{"PATH=" + b.bin, "HOME=" + b.Home, "LC_ALL=C"}
	cmd.ExtraFiles = []*os.File{recorder}
	must(t, cmd.Start())
	must(t, recorder.Close())
	log, err := io.ReadAll(records)
	must(t, err)
	_ = cmd.Wait() // a line may well fail
	for call := range strings.SplitSeq(string(log), "\x1e") {
		if call != "" {
			calls = append(calls, strings.Split(call, "\x1f"))
		}
	}
	for _, name := range b.list(t) {
		if !slices.Contains(b.files, name) {
			made = append(made, name)
			must(t, os.Remove(name))
		}
	}
	return calls, made
}

// explains reports whether c is the call: the same program and, where known, arguments and folder.
func (b *bench) explains(c Command, call []string) bool {
	dir, program, args := call[0], call[1], call[2:]
	if c.Program != program {
		return false
	}
	if slices.Contains(c.Effects, UnknownArgs) || containsAmong(strings.Join(c.Args, " "), anyNumber+" "+processFileName) {
		return true
	}
	var dirs []string
	for _, p := range c.Paths {
		if real, err := filepath.EvalSymlinks(p.Name); err == nil && p.Access == Mention && isDir(real) {
			dirs = append(dirs, real)
		}
	}
	if dir != b.Dir && !slices.Contains(dirs, dir) {
		return false
	}
	// A glob is expanded in every folder that the command may be in, and before the line writes.
	return slices.Equal(c.Args, args) || slices.ContainsFunc(c.Paths, func(p Path) bool { return p.Access == List }) && len(dirs) > 1
}

func understood(line Line, err error) bool {
	return err == nil && line.Hidden == "" && !hasEffect(line, UnknownProgram)
}

// check runs a line, and fails if bash ran or wrote anything that was not listed.
func (b *bench) check(t *testing.T, text string, line Line) (calls [][]string) {
	calls, made := b.run(t, text)
	for _, call := range calls {
		sawNewFile := len(made) > 0 && strings.ContainsAny(text, "*?[")
		if !slices.ContainsFunc(line.Commands, func(c Command) bool { return b.explains(c, call) || sawNewFile && c.Program == call[1] }) {
			t.Errorf("%q\nbash ran %q, which is not listed", text, call)
			break
		}
	}
	for _, name := range made {
		if !hasEffect(line, UnknownArgs) && !strings.Contains(text, "cd l") && !slices.ContainsFunc(line.Commands, func(c Command) bool {
			return slices.ContainsFunc(c.Paths, func(p Path) bool { return p.Access == Write && (p.Name == name || strings.Contains(p.Name, anyNumber)) })
		}) {
			t.Errorf("%q\nbash wrote %q, which is not listed", text, name)
		}
	}
	return calls
}

func (b *bench) writesOutside(line Line) bool {
	return slices.ContainsFunc(line.Commands, func(c Command) bool {
		return slices.ContainsFunc(c.Paths, func(p Path) bool { return p.Access == Write && !strings.HasPrefix(p.Name, b.Home+"/") })
	})
}

func TestBashRunsExactlyWhatIsListed(t *testing.T) {
	testenv.Linux(t, "a current bash and GNU's tools")
	t.Parallel()
	b, g, tried := newBench(t), generator{Rand: rand.New(rand.NewPCG(*seed, 1))}, 0
	for range *lines {
		text := preamble + strings.Join(g.list(2), "")
		line, err := Parse(text, b.Env)
		if !understood(line, err) || b.writesOutside(line) {
			continue
		}
		tried++
		calls := b.check(t, text, line)
		if strings.Contains(text, ">") {
			continue // a redirect can fail, or add to what a glob finds
		}
		for _, c := range line.Commands {
			if among(c.Program, "p q r") && !slices.ContainsFunc(calls, func(call []string) bool { return b.explains(c, call) }) {
				t.Errorf("%q\nbash did not run %s %q", text, c.Program, c.Args)
			}
		}
	}
	if tried < *lines*3/4 {
		t.Errorf("only %d of %d plain lines were understood", tried, *lines)
	}
}

func TestBashRunsNothingUnlisted(t *testing.T) {
	testenv.Linux(t, "a current bash and GNU's tools")
	t.Parallel()
	b, g := newBench(t), generator{Rand: rand.New(rand.NewPCG(*seed, 2)), branching: true}
	for tried, written := 0, 0; tried < *lines; written++ {
		if written > 50**lines {
			t.Fatalf("only %d of %d lines were understood", tried, written)
		}
		text := preamble + strings.Join(g.mutate(g.command(1+g.IntN(2))), "") + "\nr $v"
		if line, err := Parse(text, b.Env); understood(line, err) && !b.writesOutside(line) {
			tried++
			b.check(t, text, line)
		}
	}
}

// TestBashRunsNothingUnlistedInCorners tries lines written to mislead the walk about a variable.
func TestBashRunsNothingUnlistedInCorners(t *testing.T) {
	testenv.Linux(t, "a current bash and GNU's tools")
	t.Parallel()
	b := newBench(t)
	for _, text := range []string{
		"p $((h + (h = 1)))", "p <<<$((h = 1)); p $((h))", "((h = 1 / 0)); p $((h))", "h=$((1 / 0))\np $((h))", ": $((08)); cd d\np",
		": ${v:1:-9}; c=p\n$c", "a[-1]=x; c=p; {\n:\n}; :\n$c", "eval ': $((1 % 0)); c=p'; $c", "case a in a | $((h = 1))) p $((h)) ;; esac",
		"f() { n=$h; local n=1; }; f; p $((n))", "f() { declare c=p; }; f; $c", "export c=p c; $c", "export v=a v+=b; p $v", "local c=p; $c",
		"exit --help; c=p; $c", "true || exit; p", "cd d >none/f; p", "c=p >none/f; $c", "cd d --help; p", "c=p & $c", "c=p | :; $c", "c=p eval :; $c",
		"for c in p; do continue; c=r; done; $c", "for i in 1 2; do $c; c=p; break; done; $c", "for c in; do :; done; $c", "c=p; read c <<<q; $c",
		"((n) )", "p $((n) )", "((n)|(n))", "a=([n]=1 [$n]=2); p ${a[n]}", "a=(1); v='([h]=1)'; declare a=$v", "a=(1); declare a=\"$(cat <<<'([h]=1)')\"",
		`p "${u:-"$(q)"}"`, `p ${u:-\}$(q)}`, `p "${v#"$(q)"}"`, `p ${v/a/$(q)}`, "[[ a =~ ($(q)) ]]", "[[ a =~ (`q`) ]]", "[[ a =~ (')') ]]; q #' ]]",
		"[[ a =~ ('$(q)') ]]", "p <<E\n${u:-$(q)}\n`r`\nE", "p <<E <<F\n$(q)\nE\n$(r)\nF", "p <<E; p $(\nq\n)\nE", "p <<E $(\nq\nE\n)\nE", "p <<'E'\na\\\nE\nq\nE",
		"trap '$c' EXIT; c=p; exit; c=r", "(trap 'p $v' EXIT; v=1)", "bash -c 'f() { q; }; eval f'", "v=1 bash -c 'p $v'", "env v=1 bash -c 'p $v'",
		"a=$(q) export b", "v=1 declare w; p $v", "p <<E\n${v}E\n'$(q)'\nE", "p <<-E\n$v\tE\n'$(q)'\nE", "(p 'a'#; q\n)", "p $(p 'a'#; q\n)", "p <(p)#; q",
		"[[ a &&#b ]]; q\nc ]]", "[[ a =~ #b ]]; q\nc ]]", "[[ a =~ a|#b ]]; q", "[[ a =~ $v#b ]]; q", "case a in 'a'#b | a) q ;; esac", ">out ! q", ">out then; q",
		"case a.go in *.md) v=1;; b | *.go) v=2;; *) v=3;; esac; p $v", "case a in a) v=1;& b) v=2;; esac; p $v", "case a in a) v=1;;& *) v=2;; esac; p $v",
		"a[b]; q", "a[b]() { q; }; 'a[b]'", "p a[1]=x a[b;q]", "select v in a; { q; break; } <<<1", "p {,} x{,} {a..c}{1,2}",
	} {
		if line, err := Parse(preamble+text, b.Env); understood(line, err) {
			b.check(t, preamble+text, line)
		}
	}
}

// TestDenialSurvivesRewriting wraps, quotes and extends a denied command, over and over.
func TestDenialSurvivesRewriting(t *testing.T) {
	env, g := newEnv(t), generator{Rand: rand.New(rand.NewPCG(*seed, 3))}
	for range 10 * *lines {
		text := g.pick("git", `"git"`, `\git`, "/usr/bin/git", "g''it", `$'\x67it'`) + g.pick(" ", " -C src ", " -c a.b=c ", " --no-pager ") +
			g.pick("push -f", "push origin +main", "'push' -uf origin", "push origin --forc", "pu\\sh --force-with-lease=x", "{push,--force}")
		for range g.IntN(3) {
			text = g.pick("env ", "env -i A=b ", "timeout -s KILL 5 ", "nice -5 ", "nohup ", "command ", "xargs -n1 ", "stdbuf -oL ", "uv run ", "setsid ") + text
		}
		for range g.IntN(4) {
			if form := g.pick("bash -c %s", "eval %s", "sh -ec %s", "find . -exec bash -c %s \\;", "trap %s EXIT", "watch %s", "bash <<<%s"); g.IntN(3) == 0 {
				text = fmt.Sprintf(form, quote(text))
				continue
			}
			text = fmt.Sprintf(g.pick("( %s )", "{ %s; } >out", "ls; %s", "%s && ls", "ls | %s", "x=$( %s )", `echo "$( %s )"`, "cat <( %s )",
				"if true; then %s; fi", "for i in 1 2; do %s; done", "f() { %s; }", "echo ${x:-$( %s )}", "exit; %s", "%s; let x"), text)
		}
		if !denies(t, "git push --force", parse(t, text, env)) {
			t.Errorf("%q slips past the rule", text)
		}
	}
}

// TestSedScriptsAgreeWithSed uses GNU sed's --sandbox, which refuses a script that reads, writes or runs.
func TestSedScriptsAgreeWithSed(t *testing.T) {
	testenv.Linux(t, "a current bash and GNU's tools")
	t.Parallel()
	testenv.Need(t, "sed")
	refuses := func(script string) bool {
		out, _ := exec.Command("sed", "--sandbox", "-n", "-e", script).CombinedOutput()
		return strings.Contains(string(out), "disabled in sandbox")
	}
	if !refuses("w f") {
		t.Skip("sed is not GNU sed")
	}
	env, g := newEnv(t), generator{Rand: rand.New(rand.NewPCG(*seed, 4))}
	for tried := 0; tried < *lines; {
		script := ""
		for range 2 + g.IntN(7) {
			script += g.pick("s/", "s/a/b/", "s|", "|", "/", "/", "[", "]", "[^", "[:alpha:]", `\`, "\n", ";", " ", "{", "}", "#", "w f", "e", "r f",
				"a", "i\\", "c ", "y/", "b", ":x", "p", "1", ",", "!", "I", "q")
		}
		if summary(parse(t, "sed -n -e "+quote(script), env), env) != "sed" || !strings.ContainsAny(script, "ewr") {
			continue
		}
		if tried++; refuses(script) {
			t.Errorf("%q does more than print", script)
		}
	}
}
