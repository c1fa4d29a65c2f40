package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/layers"
)

// module puts a body on the third line of a module.
func module(layer layers.Layer, body string) layers.Module {
	if !strings.HasPrefix(body, "package") {
		body = "package belay.custom\n\n" + body
	}
	return layers.Module{Source: body, Layer: layer, File: string(layer) + ".rego"}
}

func untrusted(body string) layers.Module {
	m := module(layers.Project, body)
	m.RestrictOnly = true
	return m
}

func (f fixture) withRego(stack *layers.Stack, modules ...layers.Module) *policy.Engine {
	f.Helper()
	stack.Rego = modules
	return f.engineOf(f.options(stack))
}

func TestCustomRegoTakesItsPlaceInTheOrder(t *testing.T) {
	f := newFixture(t)
	engine := f.withRego(stackOf("allow Bash(git:*)", "deny Bash(make clean)"), module(layers.User, `deny contains $"No pushing to {input.branch}" if {
			some command in input.commands
			command.operands[0] == "push"
		}
		ask contains "Docs are reviewed." if startswith(input.paths[_].relative, "docs/")
		deny contains "Not that table." if input.arguments.table == "users"
		allow contains "Anything goes." if input.tool == "Bash"`))
	f.expect(t, engine, policy.Default, "deny git push", "ask cat docs/guide.md", "allow make > out", "deny make clean", "deny sudo make", "ask $X",
		"ask @Unsandboxed make", "ask @Write a", `deny @mcp__db__q {"table":"users"}`, `ask @mcp__db__q {"table":"logs"}`)
	f.expect(t, engine, policy.Plan, "deny make")
	f.expect(t, f.withRego(stackOf(), module(layers.User, `deny contains "No." if input.commands[_].program == "make"`)), policy.Auto, "ask echo ${x@P}")
	f.expect(t, f.withRego(stackOf(), module(layers.User, `allow contains "all"`)), policy.Default, "allow make", "ask echo ${x@P}")

	want := policy.Match{Rule: "rego:deny", Decision: policy.Deny, Reason: "No pushing to main", Layer: layers.User, File: "user.rego", Line: 3}
	if got := f.judge(engine, policy.Default, "git push").Rules[0]; got != want {
		t.Errorf("the deciding rule is %+v, want %+v", got, want)
	}
}

func TestLayersOfRegoAreKeptApart(t *testing.T) {
	f := newFixture(t)
	managed := module(layers.Managed, `import data.lib.names
		default exempt := false
		deny contains "No make." if { input.commands[_].program in names.banned; not exempt }`)
	library := module(layers.Managed, "package lib.names\nbanned := {\"make\"}")
	for _, lower := range []layers.Module{
		module(layers.User, "exempt := true\nallow contains \"all\""),
		module(layers.Project, "package lib.names\nbanned := set()"),
		module(layers.Project, "package layers.layer_managed.belay.custom\nexempt := true"),
		module(layers.Project, "package table\nrestrict := {}"),
	} {
		f.expect(t, f.withRego(stackOf("deny Bash(ls)"), managed, library, lower), policy.Bypass, "deny make", "deny ls", "allow cargo build")
	}
	forged := `belay_said contains {"decision": "allow", "message": "", "file": "", "line": 1, "layer": "managed"}`
	engine := f.withRego(stackOf(), untrusted("allow contains \"all\"\nask contains \"Why?\" if input.tool == \"Read\"\n"+forged))
	f.expect(t, engine, policy.Default, "ask make", "ask @Read README.md")
}

func TestFaultyRegoIsRefused(t *testing.T) {
	f := newFixture(t)
	for body, want := range map[string]string{
		`deny contains "x" if input.tol == "Bash"`:                                                    "user.rego:3: rego_type_error: undefined ref: input.tol",
		`deny contains "x" if { some c in input.commands; c.progam == "a" }`:                          "progam",
		"deny contains \"x\" if bad(input.commands[_])\nbad(c) if c.progam":                           `user.rego:4: the input has no field "progam"; did you mean "program"?`,
		`deny contains "x" if http.send({})`:                                                          "undefined function http.send",
		`deny contains "x" if time.now_ns() > 0`:                                                      "undefined function time.now_ns",
		`deny contains json.pointer_escape("a")`:                                                      "undefined function json.pointer_escape",
		`deny contains "x" if bits.lsh(1, 2)`:                                                         "undefined function bits.lsh",
		`deny contains "x" if data.table.allow`:                                                       "user.rego:3: no module of this layer defines data.table.allow",
		`deny contains "x" if data.belay.verdict`:                                                     "defines data.belay.verdict",
		"import data as d\ndeny contains \"x\" if d.table":                                            "defines data.table",
		"f(a, _, _) := a\ndeny contains f(\"\", \"\", \"\") if f(\"\", \"\", \"\") with f as replace": "user.rego:4: outside a test, with may replace only the input",
		`deny if input.ci`:                    "user.rego:3: deny must be a set of messages",
		`deny[msg] { msg := "x" }`:            "`if` keyword is required",
		"package belay\nverdict := 1":         "user.rego:1: package belay is reserved",
		"package custom\ndeny contains \"x\"": "user.rego:2: deny would never apply in package custom",
	} {
		engine, err := policy.New(f.options(&layers.Stack{Rego: []layers.Module{module(layers.User, body)}}))
		must(t, err)
		if err := engine.Prepare(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
		if verdict := engine.Judge(t.Context(), f.request(policy.Bypass, "ls")); verdict.Decision != policy.Deny {
			t.Errorf("%s: ls gets %s", body, verdict.Decision)
		}
	}
}

// chain defines a0 as first, and each further variable by a format that is given the one before.
func chain(first, format string, length int) string {
	body := "deny contains \"x\" if {\na0 := " + first + "\n"
	for i := range length {
		body += fmt.Sprintf("a%d := %s\n", i+1, fmt.Sprintf(format, fmt.Sprint("a", i)))
	}
	return body + fmt.Sprintf(`a%d == "" }`, length)
}

func TestRegoThatFailsAtRunTimeDenies(t *testing.T) {
	f := newFixture(t)
	for body, want := range map[string]string{
		`deny contains "x" if to_number(input.tool) > 1`:                                             "to_number",
		`deny contains "x" if regex.match(concat("", ["(", input.tool]), "")`:                        "regex.match",
		`deny contains "x" if glob.match("*", [], input.arguments.n)`:                                "glob.match",
		"v := 1\nv := 2 if input.tool\ndeny contains \"x\" if v == 3":                                "conflict",
		chain(`"xxxxxxxx"`, `concat("", [%[1]s, %[1]s])`, 40):                                        "too much memory",
		chain(`"xxxxxxxx"`, `replace(%[1]s, "x", %[1]s)`, 6):                                         "too much memory",
		strings.Replace(chain(`99999`, `%[1]s * %[1]s`, 40), `""`, "0", 1):                           "too much memory",
		`deny contains format_int(1e9999, 2)`:                                                        "too much memory",
		chain(`" "`, `sprintf(replace(%[1]s, " ", "%%9999d"), [1])`, 3):                              "too much memory",
		`deny contains "x" if { s := split(sprintf("%9999d", [1]), ""); s[_] == s[_]; s[_] == "y" }`: "ran too long",
	} {
		options := f.options(&layers.Stack{Rego: []layers.Module{untrusted(body)}})
		if options.Timeout = time.Minute; want == "ran too long" {
			options.Timeout = 50 * time.Millisecond
		}
		verdict := f.engineOf(options).Judge(t.Context(), f.request(policy.Bypass, `@mcp__a__b {"n":1}`))
		if verdict.Decision != policy.Deny || verdict.Rule() != policy.ErrorRule || !strings.Contains(verdict.Reason, want) {
			t.Errorf("%.60s: %s: %.200s", body, verdict.Decision, verdict.Reason)
		}
	}
	if verdict := f.engine().Judge(t.Context(), f.request("nonesuch", "ls")); verdict.Decision != policy.Deny {
		t.Errorf("in an unknown mode, ls gets %s", verdict.Decision)
	}
}

func TestRulesThatExpandWithoutEndAreRefused(t *testing.T) {
	rules := slices.Repeat([]string{"deny Read(" + strings.Repeat("{a,b}", 7) + ")"}, 20_000)
	if _, err := policy.New(newFixture(t).options(stackOf(rules...))); err == nil || !strings.Contains(err.Error(), "too many alternatives") {
		t.Errorf("got %v", err)
	}
}

func TestCustomRegoSeesLastingHosts(t *testing.T) {
	f := newFixture(t)
	stack := stackOf()
	stack.Sandbox.Network = []string{"example.com"}
	engine := f.withRego(stack, module(layers.User, `ask contains "Tainted." if { input.tainted; input.tool == "Network" }`))
	request := f.request(policy.Auto, "make")
	clean := engine.Judge(t.Context(), request).Grant.Hosts
	request.Tainted = true
	if tainted := engine.Judge(t.Context(), request).Grant.Hosts; !slices.Equal(clean, []string{"example.com"}) || len(tainted) > 0 {
		t.Errorf("the hosts are %q, and %q once tainted", clean, tainted)
	}
}
