package tools

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-agent/belay/internal/redact"
	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	os.Exit(m.Run())
}

// secret is a value that the bench's redactor knows.
const secret = "hunter2-correct-horse-battery-staple"

type args = map[string]any

// bench is a workspace with the tools, as the gate would hand them a call.
type bench struct {
	testing.TB
	dir string
	set *Set
	env Env
}

// newBench makes a workspace from pairs of a name and its content. In it, .env and vault/ are
// hidden and locked.txt is locked.
func newBench(tb testing.TB, pairs ...string) *bench {
	tb.Helper()
	dir := realTempDir(tb)
	testenv.Write(tb, dir, pairs...)
	return benchIn(tb, dir)
}

func benchIn(tb testing.TB, dir string) *bench {
	tb.Helper()
	root := filepath.ToSlash(dir)
	box := sandbox.New(sandbox.Options{Boundary: sandbox.Boundary{
		Workspace: dir, Home: realTempDir(tb),
		Hidden: []sandbox.Pattern{{Glob: "/**/.env", FilesOnly: true, Secret: true, Why: "it is a secret"}, {Glob: root + "/vault"}},
		Locked: []sandbox.Pattern{{Glob: root + "/locked.txt", Why: "it is protected"}},
	}})
	redactor := redact.New()
	redactor.Add(secret)
	set := New(Options{Box: box, Redact: redactor.String, Redacted: redact.HasMark})
	tb.Cleanup(func() {
		set.Close()
		box.Close()
	})
	return &bench{tb, dir, set, Env{State: NewState(dir, dir), Grant: sandbox.Grant{Write: []string{dir}}}}
}

func realTempDir(tb testing.TB) string {
	tb.Helper()
	dir, err := filepath.EvalSymlinks(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	return dir
}

func (b *bench) prepare(name string, a args) (Tool, Env, call.Call) {
	b.Helper()
	input, err := json.Marshal(a)
	if err != nil {
		b.Fatal(err)
	}
	c, err := call.Decode("1", name, input)
	if err != nil {
		b.Fatal(err)
	}
	env := b.env
	env.Dir = env.State.Dir()
	Respell(env.Dir, c)
	all := b.set.All()
	return all[slices.IndexFunc(all, func(t Tool) bool { return t.Spec().Name == name })], env, c
}

func (b *bench) run(name string, a args) (Result, error) {
	b.Helper()
	tool, env, c := b.prepare(name, a)
	return tool.Run(b.Context(), env, c)
}

// ok returns the text of a call that must succeed and say all of wanted.
func (b *bench) ok(name string, a args, wanted ...string) string {
	b.Helper()
	result, err := b.run(name, a)
	if err != nil {
		b.Fatalf("%s %.200v: %v\n%s", name, a, err, result.Text)
	}
	b.has(result.Text, wanted...)
	return result.Text
}

// fails returns the result of a call that must fail and say all of wanted.
func (b *bench) fails(name string, a args, wanted ...string) Result {
	b.Helper()
	result, err := b.run(name, a)
	if err == nil {
		b.Fatalf("%s %.200v succeeded:\n%s", name, a, result.Text)
	}
	b.has(result.Text+"\n"+err.Error(), wanted...)
	return result
}

func (b *bench) has(text string, wanted ...string) {
	b.Helper()
	for _, part := range wanted {
		if unwanted, ok := strings.CutPrefix(part, "NOT "); ok && strings.Contains(text, unwanted) {
			b.Errorf("found %q in:\n%.2000s", unwanted, text)
		} else if !ok && !strings.Contains(text, part) {
			b.Errorf("no %q in:\n%.2000s", part, text)
		}
	}
}

func (b *bench) equal(got, want string) {
	b.Helper()
	if got != want {
		b.Errorf("got  %.2000q\nwant %.2000q", got, want)
	}
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }
func (b *bench) put(pairs ...string)     { b.Helper(); testenv.Write(b, b.dir, pairs...) }
func (b *bench) get(name string) string  { b.Helper(); return testenv.Read(b, b.dir, name) }

func replacing(path, from, to string) args {
	return args{"file_path": path, "old_string": from, "new_string": to}
}

func TestSpecsAreSmallAndMatchTheArguments(t *testing.T) {
	b := newBench(t)
	if n := len(b.set.All()); n != 11 {
		t.Errorf("%d tools without a search service, want 11", n)
	}
	b.set.SearxngURL = "https://search.example.com"
	total := 0
	for _, tool := range b.set.All() {
		s := tool.Spec()
		wire, err := json.Marshal(args{"name": s.Name, "description": s.Description, "input_schema": s.Schema})
		b.must(err)
		total += len(wire)

		var schema struct {
			Properties map[string]struct{ Type string }
			Required   []string
		}
		b.must(json.Unmarshal(s.Schema, &schema))
		samples := args{"string": "x", "integer": 1, "boolean": true, "array": []args{replacing("", "a", "b")}}
		input := args{}
		for _, name := range schema.Required {
			input[name] = samples[schema.Properties[name].Type]
		}
		b.prepare(s.Name, input) // the required arguments are enough
		for name, property := range schema.Properties {
			input[name] = samples[property.Type]
		}
		_, _, c := b.prepare(s.Name, input)
		decoded, err := json.Marshal(c.Args)
		b.must(err)
		for name := range schema.Properties {
			b.has(string(decoded), `"`+name+`":`)
		}
	}
	if t.Logf("%d bytes", total); total > 6000 {
		t.Errorf("the tools take %d bytes of every request, want at most 6000", total)
	}
}
