package audit

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
)

// sixLines is a start, four decisions and a seal.
func sixLines(tb testing.TB, home string) []string {
	l := open(tb, home)
	for i := range 4 {
		must(tb, l.Decision(bash(fmt.Sprint(i), fmt.Sprint("echo ", i), policy.Allow)))
	}
	must(tb, l.Close())
	return slices.Collect(strings.Lines(testenv.Read(tb, l.Path())))
}

// rechain recomputes all hashes, as a forger would.
func rechain(lines []string) string {
	var out []byte
	var last link
	for _, line := range lines {
		fields, _, _, _ := unchain([]byte(strings.TrimSpace(line)))
		out, last = chain(out, fields, last)
	}
	return string(out)
}

func TestVerifyNamesTheRecord(t *testing.T) {
	home := t.TempDir()
	lines := sixLines(t, home)
	pick := func(numbers ...int) (text string) {
		for _, n := range numbers {
			text += lines[n-1]
		}
		return text
	}
	whole := strings.Join(lines, "")
	edited := slices.Clone(lines)
	edited[2] = strings.Replace(edited[2], "echo 1", "echo x", 1)
	for name, c := range map[string]struct{ text, faults, first string }{
		"as written":    {whole, "[]", ""},
		"saved on DOS":  {byteOrderMark + strings.TrimSpace(strings.ReplaceAll(whole, "\n", "\r\n")), "[]", ""},
		"edited":        {strings.Join(edited, ""), "[edited]", "line 3: edited: record 3 does not match its hash"},
		"rehashed":      {rechain(edited[:3]) + pick(4, 5, 6), "[edited]", "line 4: edited: record 3 is not the one"},
		"rechained":     {rechain(edited), "[bad seal]", "line 6: bad seal"},
		"dropped":       {pick(1, 2, 4, 5, 6), "[dropped]", "line 3: dropped: record 3 is missing"},
		"head dropped":  {pick(3, 4, 5, 6), "[dropped]", "records 1 to 2 are missing"},
		"swapped":       {pick(1, 2, 4, 3, 5, 6), "[reordered]", "line 4: reordered: record 3 comes after record 4"},
		"moved up":      {pick(1, 5, 2, 3, 4, 6), "[reordered]", "records 2 to 4 come after record 5"},
		"past the seal": {pick(1, 2, 3, 4, 6, 5), "[reordered]", "record 5 comes after record 6"},
		"repeated":      {pick(1, 2, 2, 3, 4, 5, 6), "[inserted]", "line 3: inserted"},
		"appended":      {rechain(append(slices.Clone(lines), lines[1])), "[inserted]", "record 7 belongs to no run"},
		"crashed":       {pick(1, 2, 3), "[unsealed]", "no seal after record 3"},
		"cut in a line": {pick(1, 2) + lines[2][:100], "[cut off unsealed]", "line 3: cut off: record 3"},
		"empty":         {"", "[unsealed]", "empty"},
		"another's key": {strings.Join(sixLines(t, t.TempDir()), ""), "[unknown key]", "--key"},
	} {
		v := verify(t, home, c.text)
		if faults(v) != c.faults || c.first != "" && !strings.Contains(v.Problems[0].String(), c.first) {
			t.Errorf("%s: %v", name, v.Problems)
		}
	}
}

func TestEveryByteCounts(t *testing.T) {
	home := t.TempDir()
	l := open(t, home)
	must(t, l.Event(Event{Kind: "hook"}))
	must(t, l.Close())
	text := []byte(testenv.Read(t, l.Path()))
	key := []ed25519.PublicKey{PublicKey(l.key)}
	for i := range text {
		for _, bit := range []byte{1, 0x20} {
			text[i] ^= bit
			if v, err := Verify(bytes.NewReader(text), key); err == nil && v.Intact() {
				t.Fatalf("a change of byte %d went unseen: %s", i, text)
			}
			text[i] ^= bit
		}
	}
}

func TestASealVouchesOnlyForWhatItsRunWrote(t *testing.T) {
	home := t.TempDir()
	l := open(t, home)
	must(t, l.Decision(bash("1", "rm -r data", policy.Allow)))
	forged := rechain(slices.Collect(strings.Lines(strings.ReplaceAll(testenv.Read(t, l.Path()), "rm -r data", "ls"))))
	must(t, os.WriteFile(l.Path(), []byte(forged), 0o600))
	must(t, l.Close())
	if v := verify(t, home, testenv.Read(t, l.Path())); faults(v) != "[bad seal]" {
		t.Errorf("%v", v.Problems)
	}
}

func sample(tb testing.TB) (text string, keys []ed25519.PublicKey) {
	key, err := ParsePublicKey(testenv.Read(tb, "testdata/v1.pub"))
	must(tb, err)
	return testenv.Read(tb, "testdata/v1.jsonl"), []ed25519.PublicKey{key}
}

func TestStoredSample(t *testing.T) {
	text, keys := sample(t)
	if v, err := Verify(strings.NewReader(text), keys); err != nil || !v.Intact() {
		t.Errorf("%v: %v", err, v.Problems)
	}
}

func FuzzLog(f *testing.F) {
	text, keys := sample(f)
	f.Add(text)
	f.Add(text[:len(text)/3])
	records := func(s string) []string {
		return strings.FieldsFunc(strings.TrimPrefix(s, byteOrderMark), func(r rune) bool { return r == '\r' || r == '\n' })
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data string) {
		v, err := Verify(strings.NewReader(data), keys)
		if err == nil && v.Intact() && !slices.Equal(records(data), records(text)) {
			t.Fatal("another log verifies")
		}
		testenv.Write(t, dir, "log", data)
		s := Source{Paths: []string{dir + "/log"}, Damaged: func(string, int64) {}}
		var shown strings.Builder
		_, _ = s.Show(&shown, Filter{}, false), s.Markdown(io.Discard, v)
		if strings.Contains(shown.String(), "\x1b") {
			t.Fatal("an escape reached the terminal")
		}
	})
}

func BenchmarkVerify100000(b *testing.B) {
	l, d := open(b, b.TempDir()), bash("1", strings.Repeat("go test ./... ", 30), policy.Allow)
	for range 100_000 {
		must(b, l.Decision(d))
	}
	must(b, l.Close())
	for b.Loop() {
		f, err := os.Open(l.Path())
		must(b, err)
		if v, err := Verify(f, []ed25519.PublicKey{PublicKey(l.key)}); err != nil || !v.Intact() {
			b.Fatal(v, err)
		}
		f.Close()
	}
}
