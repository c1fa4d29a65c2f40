package policy_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
)

// expect checks lines of the form "decision call" under some rules.
func (f fixture) expect(t *testing.T, engine *policy.Engine, mode policy.Mode, lines ...string) {
	t.Helper()
	for _, line := range lines {
		want, text, _ := strings.Cut(line, " ")
		verdict := f.judge(engine, mode, text)
		if string(verdict.Decision) != want {
			t.Errorf("%s: %s: %s, want %s. %s", mode, text, verdict.Decision, want, verdict.Reason)
		}
		checkSuggestion(t, engine, f.request(mode, text), verdict)
	}
}

func TestModeTable(t *testing.T) {
	f := newFixture(t)
	engine := f.engine()
	scratch := "/tmp/" + filepath.Base(filepath.Dir(filepath.Dir(f.home))) + "-new"
	columns := [][]policy.Mode{{policy.Default}, {policy.AcceptEdits}, {policy.Auto}, {policy.Plan, policy.Chat}, {policy.Bypass}}
	for decisions, calls := range map[string][]string{
		"allow allow allow allow allow": {
			"cat README.md", "grep -r TOKEN .", "ls -a api", "ls .env", "du -s *", "cat web/.env.test", "sleep 1 &", "@Read README.md", "@LS .", "@Grep api",
			"@Task explore", "@ExitPlanMode plan", `@TodoWrite {"todos":[]}`, `@Context {"action":"view"}`, "@Skill review",
		},
		"ask ask allow ask allow": {"cat /etc/hosts", "head -c 1 /dev/zero", "cat " + scratch, "@Read /etc/hosts"},
		"ask ask ask ask allow": {
			"cat ~/outside/notes.txt", "ls ~/.ssh", "cat ~/.belay/projects/a/cache/go/x.go", "ls /tmp", "cat " + f.home + "/../other", "@Read ~/.bashrc", "@Read link-out/../outside/notes.txt",
			`@Glob {"pattern":"../*"}`, `@Glob {"pattern":"~/outside/**"}`, "@WebFetch https://example.com", "@WebSearch news",
		},
		"ask allow allow deny allow": {
			"@Write new.txt", "@Edit src/main.go", "@Write " + scratch, "echo a > " + scratch, "mkdir a/b", "mv src lib", "cp README.md docs",
			"mv link-out other", "mkdir sub/.env", "@Write .env.example", "@Write node_modules/a/.env", "@Write .github/CODEOWNERS",
		},
		"ask ask allow deny allow": {"make", "cat $FILE", "npm install", "rm link-env", "rm link-out", "node cli.js /api/v1"},
		"ask ask ask deny allow": {
			"rm -r docs", "rm -rf web", "chmod 777 README.md", "git stash drop", "@Write .envrc", "@Write sub/.envrc", "@Write .vscode/tasks.json",
			"touch .husky/pre-commit", "@Write .claude/settings.json", "echo a > .github/workflows/ci.yml", "@Write .pre-commit-config.yaml",
			"curl example.com", "ssh example.com", "@mcp__db__query {}",
		},
		"ask ask ask deny ask": {
			"touch ~/new", "@Write ../new.txt", "echo a > link-out/a", "@Unsandboxed ls", "$TOOL", "rm -r $DIR",
			"cp .env.example .env.local", "gh auth token", "@Write sub/.env",
		},
		"deny deny deny deny deny": {
			"rm -rf .", "rm -rf ..", "rm -rf ~", "rm -rf /", "rm -rf /usr", "rm -rf /var", "rm -rf /tmp", "rm -r /usr/lib", "mv " + f.work + " /tmp/x",
			"doas ls", ":(){ :|:& };:", "chmod -R 777 /", "chmod -R 777 /etc", "chmod -R a+w /var", "cp -r sub/. .git", "chmod -R 777 /var", "echo a > /dev/sda", "@Write /etc/hosts",
			"cat api/.env", "cat .env.production", "cat ../other/.env", "echo a >> .env", "rm .env", "rm -r api", "mv api old", "cp .env x", "python3 app.py .env",
			"cat ~/.netrc", "cat ~/.config/gh/hosts.yml", "grep -r a ~/.ssh", "@Read ~/.belay/settings.json", "@Write ~/.ssh/authorized_keys",
			"@Read /proc/self/environ", "@Read /etc/shadow", "@Write .mcp.json", "mkdir .belay", "echo a >> ~/.zshrc", "@Write ~/.gitconfig",
			"@Write .git/commondir", "@Write .git/modules/lib/hooks/x", "@Write .git/worktrees/w/config.worktree", "@Write sub/.git/config",
			"@Write sub/.git", "mv .git old", "@Nonesuch {}", "@WebFetch file:///etc/hosts", "@Network {}",
		},
	} {
		for column, want := range strings.Fields(decisions) {
			for _, mode := range columns[column] {
				for _, text := range calls {
					f.expect(t, engine, mode, want+" "+text)
				}
			}
		}
	}
}

func TestAutoRestsOnTheSandbox(t *testing.T) {
	f := newFixture(t)
	for name, change := range map[string]func(*policy.Options){
		"unconfined":   func(o *policy.Options) { o.Confined = nil },
		"--no-sandbox": func(o *policy.Options) { o.NoSandbox = true },
		"HOME":         func(o *policy.Options) { o.Workspace = f.home },
		"root":         func(o *policy.Options) { o.Workspace = "/" },
	} {
		t.Run(name, func(t *testing.T) {
			options := f.options(nil)
			change(&options)
			engine := f.engineOf(options)
			f.expect(t, engine, policy.Auto, "ask make", "allow touch a", "deny cat ~/.ssh/id_ed25519", "deny touch /etc/a", "deny rm -r ~")
			if name == "--no-sandbox" {
				f.expect(t, engine, policy.Bypass, "allow touch ~/new", "deny touch ~/.bashrc")
			}
		})
	}
}

func TestRules(t *testing.T) {
	f := newFixture(t)
	testenv.Write(t, f.work, "app/[id]/page.tsx", "", "certs/a.pem", "", "odd name/*.txt", "")
	f.link("../src/secrets", "docs/keys")
	f.link("../gone/new.txt", "dangling")
	for _, c := range []struct {
		mode  policy.Mode
		rules []string
		calls []string
	}{
		{policy.Default, []string{"allow Bash(npm run test:*)", "allow Bash(make *)", "allow Bash(go vet)", "allow Bash(CI=1 cargo test)"}, []string{
			"allow npm run test:unit", "allow /usr/bin/time -v make", "ask sub/time make", "ask npm run tests", "ask npm 'run test'", "allow make", "ask makefile", "ask go vet ./...", "allow cargo test",
			"ask make > out", "ask make -C ~/outside", "ask make < ~/outside/notes.txt", "ask LD_PRELOAD=x make", "ask echo ${x@P}; make",
		}},
		{policy.Auto, []string{"deny Bash(make deploy)", "deny Bash(npm run release)", "deny Bash(python3 wipe.py)", "deny Bash(make -B docs)", "deny Bash(git gc)", "deny Bash(node)"}, []string{
			"deny make -C sub deploy", "deny make deploy --directory=sub", "deny make -s -j 4 deploy", "deny make V=1 deploy", "allow make deploy-docs", "allow make deploy test",
			"deny npm run release --prefix sub", "allow npm run release -- --dry", "deny python3 -u wipe.py", "allow python3 wipe.py -n", "deny make docs -BC sub", "allow make docs",
			"deny git -C sub gc", "allow git gc --auto", "deny node", "allow node --version", "allow node -e 1",
		}},
		{policy.Default, []string{"allow Bash(make deploy)", "deny Read(docs)"}, []string{
			"ask make -C sub deploy", "allow git log --oneline -- .env", "deny git log -p -- .env", "deny git log -- docs",
		}},
		{policy.Default, []string{`allow Bash(tool \*)`}, []string{"allow tool '*'", "ask tool a", `ask other "it's" '*.x' '' '$a'`, "ask touch 'odd name/*.txt' app/[i]d]"}},
		{policy.Default, []string{"allow Bash(~/outside/notes.txt:*)", "allow Bash(node:*)", "allow Bash(node -r a b.js)", "allow Network(localhost:3000)"}, []string{
			"allow ~/outside/notes.txt a", "ask ~/outside/notes.txt ~/.bashrc", "allow node -r a b.js", "ask node -r c b.js", "allow curl localhost:3000", "ask curl localhost:3001",
		}},
		{policy.Default, []string{"allow Bash"}, []string{"allow PATH=x make", "allow echo ${x@P}", "ask make > out", "ask $X", "ask @Unsandboxed make"}},
		{policy.Default, []string{"allow Bash(*)"}, []string{"allow make", "ask echo ${x@P}"}},
		{policy.Default, []string{"allow *"}, []string{"allow make > out", "allow @mcp__a__b {}", "allow @Write ../x", "ask @Unsandboxed make", "deny cat .env"}},
		{policy.Plan, []string{"allow *"}, []string{"deny make", "deny @Write a", "deny @mcp__a__b {}", "allow @WebSearch a", "allow cat ~/.bashrc"}},
		{policy.Plan, []string{"ask Bash(make:*)"}, []string{"deny make"}},
		{policy.Bypass, []string{"deny *"}, []string{"deny ls", "deny @Task a", "deny @mcp__a__b {}"}},
		{policy.Bypass, []string{"ask Bash"}, []string{"ask ls", "allow @Read README.md"}},
		{policy.Bypass, []string{"deny Bash(git push:*)"}, []string{
			"ask gh auth token", "ask echo ${x@P}", "ask git $(echo push)", "ask echo push | xargs git", `allow git commit -m "$(date)"`, "allow git stash push", "deny @Unsandboxed git push",
		}},
		{policy.Bypass, []string{"deny Bash(git push)"}, []string{"deny git -C sub push", "allow git push origin"}},
		{policy.Bypass, []string{"deny Bash(git push * --force)"}, []string{"deny git push origin --force", "deny git push -f", "allow git push origin"}},
		{policy.Bypass, []string{"deny Bash(git push --force*)"}, []string{"deny git push origin main -f", "allow git push origin"}},
		{policy.Bypass, []string{"deny Bash(git push * main)"}, []string{"deny git push -u origin main", "deny git push origin main -v", "allow git push origin topic"}},
		{policy.Bypass, []string{"deny Bash(git *--no-verify*)"}, []string{"deny git commit --no-verify -m a", "deny git commit -n -m a", "allow git commit -m a"}},
		{policy.Bypass, []string{"deny Bash(*production*)"}, []string{"deny X=1 kubectl --context production get pods", "deny ./production.sh", "deny git -C production log", "allow ls"}},
		{policy.Bypass, []string{"deny Bash(kubectl --context prod:*)"}, []string{"deny X=1 kubectl --context prod get a", "deny kubectl get a --context=prod", "allow kubectl --context dev get a"}},
		{policy.Bypass, []string{"deny Bash(git -C prod* push)"}, []string{"deny git -C prod-eu push", "allow git -C dev push"}},
		{policy.Bypass, []string{"deny Bash(ls ~/outside:*)", "deny Bash(du $HOME)"}, []string{`deny ls -l "$HOME/outside"`, "deny du ~", "allow ls ~/code"}},
		{policy.Bypass, []string{"deny Bash(git -c:*)"}, []string{"deny git -c a=b log", "allow git log"}},
		{policy.Bypass, []string{"deny Bash(NODE_ENV=production npm start:*)"}, []string{"deny NODE_ENV=production npm start", "allow npm test"}},
		{policy.Bypass, []string{"deny Bash(curl -X POST:*)"}, []string{"deny curl example.com --request=POST", "allow curl -X GET example.com"}},
		{policy.Bypass, []string{"deny Bash(xargs:*)", "deny Bash(./scripts/deploy.sh:*)", "deny Bash(/usr/bin/wget:*)", "deny Bash(npm run deploy:*)"}, []string{
			"deny ls | xargs echo", "deny scripts/deploy.sh now", "deny bash scripts/deploy.sh", "deny wget example.com", "deny npm run deploy:prod", "allow npm run deployed",
		}},
		{policy.Bypass, []string{"deny Read(*.pem)", "deny Read(/sub)", "deny Read(~/outside/)", "deny Read(app/[id]/**)", "deny Read(src/**.{go,rs})"}, []string{
			"deny cat certs/a.pem", "deny cat ~/b.pem", "deny @Write new/b.pem", "deny cat sub/file.txt", "allow cat docs/sub", "deny @LS sub", "deny cat link-out/notes.txt",
			"deny @Read app/[id]/page.tsx", "deny cat src/main.go", "deny cat src/a/b.rs", "allow grep -r a .", "deny rm -r certs", "deny mv app old", "allow rm -r docs",
		}},
		{policy.Bypass, []string{"deny Read(docs/keys/**)"}, []string{"deny cat docs/keys/key.txt", "deny cat src/secrets/key.txt"}},
		{policy.Bypass, []string{"deny Write(secrets)", "ask Edit(docs/guide.md)"}, []string{"deny @Edit docs/keys/key.txt", "allow cat src/secrets/key.txt", "ask rm -r docs"}},
		{policy.Bypass, []string{"deny Edit"}, []string{"deny @Write a", "deny touch a", "allow cat README.md"}},
		{policy.Bypass, []string{"deny Grep"}, []string{"deny @Grep src", "allow grep -r a src"}},
		{policy.Default, []string{"allow Edit(docs/**)", "allow Edit(*.md)", "allow Edit(dangling)", "allow Edit(sub)"}, []string{
			"allow @Write docs/a/b", "ask @Write docs/keys/key.txt", "allow @Write src/a.md", "ask @Write ../a.md", "ask @Write dangling", "ask @Write sub/a",
		}},
		{policy.Default, []string{"allow Read(~/*)", "allow Read(//etc/**)"}, []string{
			"allow cat ~/.bashrc", "allow ls ~/outside", "ask grep -r a ~/outside", "allow cat /etc/hosts", "ask ls ~", "deny cat ~/.netrc",
		}},
		{policy.Default, []string{"allow Network(*.example.com)", "deny Network(Bad.Example.com.)", "ask Network(bücher.example)"}, []string{
			"allow curl https://a.example.com:8443", "ask curl example.com", "ask curl a.example.com example.org", "ask curl -o out a.example.com",
			"deny curl BAD.example.com", "deny @WebFetch https://bad.example.com.", "ask @WebFetch https://a.example.com", "ask git push",
		}},
		{policy.Bypass, []string{"deny WebFetch(domain:bücher.example)", "deny Network([::1])"}, []string{
			"deny @WebFetch https://xn--bcher-kva.example", "deny @WebFetch http://[0:0::1]:80/",
		}},
		{policy.Bypass, []string{"deny mcp__db__drop.table", "deny mcp__my.fs__write.*", "deny mcp__db__" + strings.Repeat("long.", 20)}, []string{
			"deny @mcp__db__drop_table {}", "allow @mcp__db__dropXtable {}", "deny @mcp__my_fs__write_file {}",
			"deny @" + call.MCPName("db", strings.Repeat("long.", 20)) + " {}",
		}},
		{policy.Default, []string{"allow mcp__db", "deny mcp__db__drop", "allow mcp__fs__read_*", "deny Task(Explore)", "ask Skill(deploy-*)"}, []string{
			"allow @mcp__db__query {}", "deny @mcp__db__drop {}", "allow @mcp__db__drop_not {}", "ask @mcp__db2__query {}", "allow @mcp__fs__read_file {}",
			"ask @mcp__fs__write {}", "deny @Task explore", "allow @Task plan", "ask @Skill deploy-prod",
		}},
	} {
		t.Run(strings.Join(c.rules, ","), func(t *testing.T) { f.expect(t, f.engine(c.rules...), c.mode, c.calls...) })
	}
}
