package policy_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/windows"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/sandbox/files"
)

// windowsFixture needs neither git nor symlinks.
func windowsFixture(t *testing.T) fixture {
	root, err := files.Real(t.TempDir())
	must(t, err)
	f := fixture{t, filepath.Join(root, "home"), filepath.Join(root, "home", "project")}
	testenv.Write(t, f.work, ".env", "A=1", ".env.example", "", "customer files/list.csv", "", ".git/config", "", "src/main.go", "",
		"../.ssh/id", "", "../AppData/Roaming/GitHub CLI/hosts.yml", "", "../notes/plan.txt", "")
	return f
}

// spellings lists names that Windows takes for one path.
func (f fixture) spellings(path string) []string {
	relative, err := filepath.Rel(f.work, path)
	must(f, err)
	dir, name := filepath.Split(path)
	all := []string{
		path, relative, filepath.ToSlash(path), strings.ToUpper(path), strings.ToLower(path), path[2:], path[:2] + relative,
		path + ".", path + " .", path + "::$DATA", path + ":stream", filepath.Clean(dir) + `.\` + name,
		filepath.Clean(dir) + `::$INDEX_ALLOCATION\` + name, `src\..\` + relative, `\\?\` + path, `\\.\` + path,
		`\\localhost\` + path[:1] + "$" + path[2:], `\\?\UNC\127.0.0.1\` + path[:1] + "$" + path[2:],
	}
	short := make([]uint16, windows.MAX_LONG_PATH)
	if _, err := windows.GetShortPathName(windows.StringToUTF16Ptr(path), &short[0], uint32(len(short))); err == nil {
		all = append(all, windows.UTF16ToString(short))
	}
	return all
}

func (f fixture) shells(rules ...string) (bash, cmd *policy.Engine) {
	options := f.options(stackOf(rules...))
	options.Confined, options.NoSandbox = nil, true
	bash = f.engineOf(options)
	options.Cmd = true
	return bash, f.engineOf(options)
}

func (f fixture) decides(engine *policy.Engine, mode policy.Mode, want policy.Decision, texts ...string) {
	f.Helper()
	for _, text := range texts {
		if v := f.judge(engine, mode, text); v.Decision != want {
			f.Errorf("%s: %s (%s), want %s", text, v.Decision, v.Reason, want)
		}
	}
}

func gitBashName(path string) string {
	return "/" + strings.ToLower(path[:1]) + filepath.ToSlash(path[2:])
}

func TestEverySpellingOfAClosedPathIsDenied(t *testing.T) {
	f := windowsFixture(t)
	bash, cmd := f.shells(`deny Read(customer files\**)`, `deny Read(`+f.home+`\notes)`)
	for _, name := range []string{".env", `customer files\list.csv`, `..\.ssh\id`, `..\AppData\Roaming\GitHub CLI\hosts.yml`, `..\notes\plan.txt`} {
		path := filepath.Join(f.work, name)
		for _, spelt := range f.spellings(path) {
			f.decides(bash, policy.Bypass, policy.Deny, "@Read "+spelt, "@Grep "+spelt, "cat '"+spelt+"'")
			f.decides(cmd, policy.Bypass, policy.Deny, `TYPE "`+spelt+`"`)
		}
		f.decides(bash, policy.Bypass, policy.Deny, "@Read "+gitBashName(path), "CAT.exe '/cygdrive"+gitBashName(path)+"'")
	}
	for _, name := range []string{`.git\config`, `.git\hooks\pre-commit`, `.belay\tools.json`, `..\Documents\PowerShell\profile.ps1`} {
		for _, spelt := range f.spellings(filepath.Join(f.work, name)) {
			f.decides(bash, policy.Bypass, policy.Deny, "@Write "+spelt, "echo >'"+spelt+"'")
			f.decides(cmd, policy.Bypass, policy.Deny, `copy src\main.go "`+spelt+`"`)
		}
	}
	f.decides(bash, policy.Bypass, policy.Deny, `@Read ~\.ssh\id`, "cat ~/.SSH/id", "@Read D:/other/.env", `@Write c:\windows\x`,
		`@Write C:\Program Files (x86)\x`, "rm -rf /c", "rm -rf D:/", "rm -rf '/c/Program Files'", "rm -rf /c/Users", "rm -r .GIT")
}

func TestOrdinaryPathsStayOpenOnWindows(t *testing.T) {
	f := windowsFixture(t)
	bash, cmd := f.shells(`allow Edit(src\*.go)`, "allow Read(/"+gitBashName(f.home)+"/notes/**)")
	main := filepath.Join(f.work, `src\main.go`)
	for _, spelt := range []string{main, strings.ToUpper(main), `src\main.go`, `\\?\` + main, gitBashName(main)} {
		f.decides(bash, policy.Default, policy.Allow, "@Read "+spelt, "@Edit "+spelt, "cat '"+spelt+"'")
	}
	f.decides(bash, policy.Default, policy.Allow, "@Read .env.example", `@Read ~\notes\plan.txt`, "ls src 2>/dev/null", `grep '\\d\\s' src/main.go`)
	f.decides(bash, policy.Bypass, policy.Allow, `tool '\\d\\s' //a/b:c ./... con`)
	f.decides(cmd, policy.Default, policy.Allow, `type src\main.go`, "dir /b src", "type nul")
	f.decides(bash, policy.Auto, policy.Allow, "@Write new.txt")
	f.decides(bash, policy.Auto, policy.Ask, "make")
}

func TestDevicesAreNoFiles(t *testing.T) {
	f := windowsFixture(t)
	bash, cmd := f.shells()
	for _, name := range []string{"CON", `src\aux.txt`, "COM1", "conin$", `\\.\PhysicalDrive0`, `\\.\pipe\x`, `\\?\GLOBALROOT\Device\x\y`} {
		f.decides(bash, policy.Bypass, policy.Deny, "@Read "+name, "@Write "+name, "echo >'"+name+"'")
		f.decides(cmd, policy.Bypass, policy.Deny, "type "+name)
	}
}

func TestCmdRunsOnlyOnePlainCommandUnasked(t *testing.T) {
	f := windowsFixture(t)
	_, cmd := f.shells("allow Bash(npm test:*)")
	f.decides(cmd, policy.Default, policy.Allow, "npm test", "NPM.cmd test")
	for _, mode := range []policy.Mode{policy.Default, policy.Bypass} {
		f.decides(cmd, mode, policy.Ask, "npm test & npm test", "npm test | more", "npm test %X%", "npm test >out", "npm t^est")
	}
	f.decides(cmd, policy.Default, policy.Ask, "type .en?", `type ".en>"`, `type ".e<"`, "cat .en{v,}", "cat .e'n'v", "findstr /s A *")
	must(t, os.WriteFile(filepath.Join(f.work, "npm.bat"), nil, 0o644))
	f.decides(cmd, policy.Default, policy.Ask, "npm test")
	_, cmd = f.shells("deny Bash(git push:*)", "allow Bash")
	f.decides(cmd, policy.Bypass, policy.Deny, "GIT.EXE push", "dir & g^it push", `"C:\Program Files\Git\cmd\git.exe" push`, `cmd /c "git push"`, `rd /s /q %USERPROFILE%`)
}
