package redact

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay-agent/belay/internal/testenv"
)

// Tokens are put together here, so that no scanner takes this file for a leak.
var (
	body = strings.Repeat("aB3d", 10)
	key  = "-----BEGIN RSA PRIVATE" + " KEY-----\n" + strings.Repeat(body+"+/"+body+"\n", 3) + "c2hvcnQ=\n-----END RSA PRIVATE KEY-----"
)

func TestShapes(t *testing.T) {
	const mark = "[REDACTED:private-key]"
	for text, want := range map[string]string{
		"key=sk-ant-api03-" + body + ".":                 "key=[REDACTED:anthropic-key].",
		"Bearer sk-" + body:                              "Bearer [REDACTED:api-key]",
		`"a\nsk-proj-` + body + `"`:                      `"a\n[REDACTED:openai-key]"`,
		"\x1b[31mAKIA" + "IOSFODNN7EXAMPLE\x1b[0m":       "\x1b[31m[REDACTED:aws-key]\x1b[0m",
		"https://ghp_" + body + "@example.com":           "https://[REDACTED:github-token]@example.com",
		"postgres://app:s3cr3t-" + "pw@db.example.com/x": "postgres://app:[REDACTED:password]@db.example.com/x",
		"eyJ" + body + ".eyJ" + body + "." + body + " x": "[REDACTED:jwt] x",
		"a\n" + key + "\nb":                              "a\n" + mark + "\nb",
		strings.ReplaceAll(key, "\n", `\n`):              mark,
		strings.ReplaceAll(key, "\n", "\r\n  12\t"):      mark,
		key[:100]: mark,
	} {
		if got := New().String(text); got != want || !HasMark(got) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	for _, text := range []string{
		"sk-spinner-double-bounce-animation-delay-2", "risk-" + body, "npm_config_registry", "ASIAN PACIFIC", "hf_hub_download",
		"postgres://user:password@localhost", "https://user:${TOKEN_VALUE}@example.com", "https://example.com:8080/a@b", "eyJ" + body,
		"const begin = \"-----BEGIN PRIVATE KEY-----\"\nconst end = \"-----END PRIVATE KEY-----\"", strings.ReplaceAll(key, "RSA PRIVATE", "PUBLIC"),
	} {
		if got := New().String(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestValues(t *testing.T) {
	const value = `p@ss "word" /1234`
	r := New()
	r.Add(value, "abcdef-one", "one-ghijkl", "true", "", "first-line\r\nsecond-line")
	for text, want := range map[string]string{
		"x" + value + "y": "x*y", `p@ss \"word\" /1234`: "*", "p%40ss+%22word%22+%2F1234": "*", "abcdef-one-ghijkl": "*", "true": "true", "2: second-line": "2: *",
	} {
		if got := strings.ReplaceAll(r.String(text), "[REDACTED:secret]", "*"); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, before := range []string{"", "K=", "KEY="} {
		if got := r.String(base64.StdEncoding.EncodeToString([]byte(before + value + "\n"))); !HasMark(got) {
			t.Errorf("in base64 after %q: %s", before, got)
		}
	}
}

func TestFiles(t *testing.T) {
	const dotenv = "\uFEFFAPI_KEY=hide-1a # note\r\nexport DB_PASSWORD = \"hide 2b\"\nOTHER='hide#3c-value'\n# OLD_TOKEN=hide-4d\n" +
		"DATABASE_URL=postgres://keep-app:hide%2F5e@keep.example.com/db\nCERT=\"hide-6f-line\nhide-7g-line\"\nHOOK=https://example.com/hide8h0123456789abc\n" +
		"PORT=3000\nDEBUG=true\nNODE_ENV=development\nAPP_NAME=keep-my-app\nAPI_URL=http://localhost:3000\nDATA=./keep/data\nPOSTGRES_PASSWORD=postgres\nEMPTY=\n"
	for path, c := range map[string]struct{ content, hidden, kept string }{
		"/p/.env.local":    {dotenv, "hide-1a|hide 2b|hide#3c-value|hide-4d|hide/5e|hide%2F5e|hide-6f-line|hide-7g-line|https://example.com/hide8h0123456789abc", "3000 true development keep-my-app keep.example.com http://localhost:3000 ./keep/data postgres"},
		".aws/credentials": {"[default]\naws_secret_access_key = hide/1a+b\nregion = eu-west-1\n", "hide/1a+b", "[default] eu-west-1"},
		"gh/hosts.yml":     {"example.com:\n    user: keep-me\n    oauth_token: hide-1a==\n", "hide-1a==", "example.com: keep-me"},
		".netrc":           {"machine example.com login keep-me password hide-1a\n", "hide-1a", "example.com keep-me"},
		".pgpass":          {"localhost:5432:db:keep-me:hide:1a\n", "hide:1a", "keep-me"},
		".npmrc":           {"registry=https://example.com/\n//example.com/:_authToken=hide-1a\n", "hide-1a", "https://example.com/"},
		".git-credentials": {"https://keep-me:hide-1a@example.com\n", "hide-1a", "keep-me example.com"},
		"config.json":      {`{"auths":{"example.com":{"auth":"hide-1a"}},"credsStore":"desktop"}`, "hide-1a", "desktop"},
		"id_rsa":           {key, body + "+/" + body, "-----END RSA PRIVATE KEY-----"},
		"utf-16.env":       {"\xff\xfe" + strings.Join(strings.Split("KEY=hide-1a\r\n", ""), "\x00") + "\x00", "hide-1a", ""},
		"latin-1.env":      {"PASS=hid\xe9-1a\rKEY=hide-2b\r", "hid\xe9-1a|hide-2b", ""},
		"twice.json":       {`{"token":"hide-the-old-1","a":[{},[1]],"token":["hide-the-new-2"]}`, "hide-the-old-1|hide-the-new-2", ""},
		".vault-token":     {"hide-0123456789abcdef\n", "hide-0123456789abcdef", ""},
	} {
		r := New()
		r.AddFile(path, []byte(c.content))
		for secret := range strings.SplitSeq(c.hidden, "|") {
			if got := r.String(secret); got != "[REDACTED:secret]" {
				t.Errorf("%s: %q became %q", path, secret, got)
			}
		}
		if got := r.String(c.kept); got != c.kept {
			t.Errorf("%s: %q became %q", path, c.kept, got)
		}
	}
}

func TestASecretIsFoundAsAnyEncoderEscapesIt(t *testing.T) {
	r := New()
	r.Add(`pass"word&more`)
	if got := r.String(`pass\"word&more pass\"word\u0026more`); got != "[REDACTED:secret] [REDACTED:secret]" {
		t.Errorf("got %s", got)
	}
}

func TestJSON(t *testing.T) {
	r := New()
	r.Add("tab\tsecret", "12345678", "command")
	got := r.JSON([]byte(`{"a": ["t\u0061b\tsecret <é>\n", 12345678, "\\"], "12345678": "\u00e9", "command": "command"}`))
	if want := `{"a": ["[REDACTED:secret] <é>\n", 12345678, "\\"], "[REDACTED:secret]": "\u00e9", "command": "[REDACTED:secret]"}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestChunksMakeNoDifference(t *testing.T) {
	r := New()
	r.Add("abcabcabd", "abd and more")
	pieces := []string{
		"abc", "abd", " and more", " ", "\n", "x", ".", "@", "\\n", "%3D", "sk-", "ghp_", "AKIA", "IOSFODNN7EXAMPLE", "eyJ", "://u:", body,
		key, key[:32], key[len(key)-29:], "-----", strings.Repeat(". ", keyGap/2-3),
	}
	testenv.Property(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 20).Draw(t, "text"), "")
		var out strings.Builder
		w := r.Writer(&out)
		for rest := text; rest != ""; {
			n := min(len(rest), rapid.IntRange(1, 50).Draw(t, "chunk"))
			_, _ = io.WriteString(w, rest[:n])
			rest = rest[n:]
		}
		if w.Close(); out.String() != r.String(text) {
			t.Fatalf("streamed %q\nwhole    %q", &out, r.String(text))
		}
	})
}

func TestProgressShowsAtOnce(t *testing.T) {
	var out strings.Builder
	if _, _ = io.WriteString(New().Writer(&out), "running ...."); out.String() != "running ...." {
		t.Errorf("got %q", &out)
	}
}

func FuzzRedact(f *testing.F) {
	f.Add(`{"KEY": "a\"b-secret"}`)
	f.Add("KEY=\"a\nb\"\n" + key)
	f.Fuzz(func(t *testing.T, text string) {
		r := New()
		r.AddFile(".env", []byte(text))
		r.Add("the-secret")
		if got := r.String(text + "the-secret" + text); strings.Contains(got, "the-secret") {
			t.Errorf("got %q", got)
		}
		if got := r.JSON([]byte(text)); json.Valid([]byte(text)) && !json.Valid(got) {
			t.Errorf("no longer JSON: %q", got)
		}
	})
}

func BenchmarkWriter(b *testing.B) {
	source, err := os.ReadFile("shapes.go")
	if err != nil {
		b.Fatal(err)
	}
	for name, unit := range map[string]string{
		"source": string(source), "yes": "y\n", "dashes": "-", "key headers": key[:32], "prefixes": "sk-", "eyJ": "eyJ-", "urls": "https://example.com/a ",
	} {
		b.Run(name, func(b *testing.B) {
			r, chunk := New(), []byte(strings.Repeat(unit, 32<<10/len(unit)+1))
			r.Add("one-secret-value", "another-secret-value")
			w := r.Writer(io.Discard)
			b.SetBytes(int64(len(chunk)))
			for b.Loop() {
				_, _ = w.Write(chunk)
			}
		})
	}
}

func BenchmarkFirstUse(b *testing.B) {
	for b.Loop() {
		r := New()
		r.Add("one-secret-value")
		r.String("hello")
	}
}

func TestConcealedContentComesBack(t *testing.T) {
	r := New()
	r.Add("secret-one", "secret-one-more", "one-more-time")
	testenv.Property(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"secret-one", "-more", "-time", "\x00\xff", body})).Draw(t, "text"), "")
		concealed := r.Conceal([]byte(text))
		if concealed == nil {
			if HasMark(r.String(text)) {
				t.Fatal("a value was missed")
			}
			return
		}
		if got, err := r.Reveal(concealed); string(got) != text || HasMark(r.String(string(concealed))) {
			t.Fatalf("%q came back as %q, %v", concealed, got, err)
		}
		if _, err := New().Reveal(concealed); !errors.Is(err, ErrForgotten) {
			t.Fatalf("without the values: %v", err)
		}
	})
}
