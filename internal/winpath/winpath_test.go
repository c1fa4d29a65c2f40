package winpath

import (
	"strings"
	"testing"
)

func each(t *testing.T, respell func(string) string, cases map[string]string) {
	t.Helper()
	for name, want := range cases {
		if got := respell(name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestFromGitBash(t *testing.T) {
	each(t, func(name string) string { return FromGitBash(name, `T:\temp`) }, map[string]string{
		"/c/Users/x": "C:/Users/x", "/d": "D:/", "/cygdrive/c/x": "C:/x", "/proc/cygdrive/c/x": "C:/x", `/c\x`: "C:/x",
		"/tmp/x": "T:/temp/x", "/tmp": "T:/temp", "/tmp/../c/x": "C:/x", "/c/../d/x": "D:/x", "/./c//x": "C:/x",
		"/cd/x": "/cd/x", "/tmpfile": "/tmpfile", "c/x": "c/x", "C:/x": "C:/x", "//c/x": "//c/x", `\c\x`: `\c\x`, "/": "/",
	})
}

func TestSpellingsOfOneFile(t *testing.T) {
	for _, name := range []string{
		".env", `.\.env`, `src\..\.env`, "c:.env", `\work\.env`, `c:\work\.env`, "C:/work//.env", `\\?\C:\work\.env`,
		`\\.\c:\work\.env`, `\??\C:\work\.env`, "//?/C:/work/.env", ".env.", ".env . .", ".env::$DATA", ".env:extra",
		`..\work.\.env`, `..\work::$INDEX_ALLOCATION\.env`, `src\.. \.env`, `...\.env`, `..\..\..\work\.env`,
	} {
		if got := Plain(Abs(`C:\work`, name)); got != "C:/work/.env" {
			t.Errorf("%s is %s", name, got)
		}
	}
}

func TestOtherVolumes(t *testing.T) {
	each(t, func(name string) string { return Plain(Abs(`\\nas\code\work`, name)) }, map[string]string{
		"a": "//nas/code/work/a", `\a`: "//nas/code/a", `..\..\..\a`: "//nas/code/a", `\\?\unc\nas\code\a.`: "//nas/code/a",
		"d:a": "D:/a", "d:": "D:/", `d:\`: "D:/",
	})
}

func TestCheck(t *testing.T) {
	for want, names := range map[string][]string{
		"": {`C:\work\console.log`, `C:\work\com10`, `C:\work\null`, `\\?\C:\work`, `\\NAS\code\x`, `\\?\UNC\nas\code`, `C:\com`},
		"a device": {
			`C:\work\nul`, `C:\work\CON.txt`, `C:\work\aux .c`, `C:\com1`, `C:\LPT²`, `C:\conin$`, `C:\nul:x`, `\\.\C:`, `\\.\pipe\x`,
			`\\.\PhysicalDrive0`, `\\?\GLOBALROOT\Device\x`, `\??\Volume{1}\x`, `\\.\C:\..\D:\x`,
		},
		"network share": {`\\localhost\c$\work\.env`, "//127.0.0.1/c$/x", `\\nas\media\x`, `\\?\UNC\example.com\x`, `\\nas`, "///nas/code"},
	} {
		for _, name := range names {
			if err := Check(name, `C:\work`, `\\nas\code\work`); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v, want %q", name, err, want)
			}
		}
	}
}

func TestPattern(t *testing.T) {
	cases := map[string]string{
		`secrets\**`: "secrets/**", `src\*.go`: "src/*.go", `~\.ssh\`: "~/.ssh/", `.\a`: "./a", `c:\data\**`: "//C:/data/**",
		"C:/data": "//C:/data", "//c/data": "//C:/data", "//c:/data": "//C:/data", `\\?\C:\data`: "//C:/data",
		`\\nas\code\**`: "//nas/code/**", `\\?\UNC\nas\code`: "//nas/code", "//**/x": "//**/x", "c/data": "c/data",
		`app\[id]\x`: "app/[id]/x", `app/\[id\]`: `app/\[id\]`, `src\{a,b}`: "src/{a,b}", `\{a\}`: `\{a\}`, `\!x`: `\!x`, `a\$x`: "a/$x",
	}
	each(t, Pattern, cases)
	each(t, func(pattern string) string { return Pattern(Pattern(pattern)) }, cases)
}
