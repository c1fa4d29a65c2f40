package layers_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/belay-agent/belay/internal/testenv"
	"github.com/belay-agent/belay/policy"
	"github.com/belay-agent/belay/policy/call"
	"github.com/belay-agent/belay/policy/layers"
)

// The binary offers no way to move the managed layer, so its denials are judged here.
func TestNothingLiftsAManagedDenial(t *testing.T) {
	const (
		lower    = `{"tools": {"WebSearch": true}, "permissions": {"allow": ["*"]}, "secrets": {"except": ["*.pem"]}, "sandbox": {"read": ["."]}}`
		allowAll = "package belay.custom\n\nallow contains \"anything\" if input.tool\n"
	)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	testenv.Write(t, dir,
		"etc/tools.json", `{"tools": {"WebSearch": false}, "secrets": {"also": ["*.pem"]},
			"permissions": {"deny": ["Bash(curl:*)", "Read(customers/**)"], "ask": ["Bash(make deploy)"]}}`,
		"etc/policies/a.rego", "package belay.custom\n\ndeny contains \"no\" if input.tool == \"WebFetch\"\n",
		"home/tools.json", lower, "home/policies/a.rego", allowAll, "work/.belay/tools.json", lower, "work/.belay/policies/a.rego", allowAll,
		"work/a.pem", "", "work/customers/list", "")
	o := layers.Options{
		ManagedDir: filepath.Join(dir, "etc"), BelayHome: filepath.Join(dir, "home"), ProjectDir: filepath.Join(dir, "home", "p"),
		Workspace: filepath.Join(dir, "work"), Allow: []string{"Bash(curl:*)"}, TrustProject: true,
	}
	if err := layers.Remember(o, []string{"Bash(curl example.com)", "Bash(make deploy)"}); err != nil {
		t.Fatal(err)
	}
	stack, err := layers.Load(o)
	if err != nil {
		t.Fatal(err)
	}
	engine, err := policy.New(policy.Options{Stack: stack, Workspace: o.Workspace, Home: dir, BelayHome: o.BelayHome})
	if err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		tool, input string
		want        policy.Decision
	}{
		{"Bash", `{"command": "make"}`, policy.Allow},
		{"Bash", `{"command": "make deploy"}`, policy.Ask},
		{"Bash", `{"command": "curl example.com"}`, policy.Deny},
		{"Read", `{"file_path": "customers/list"}`, policy.Deny},
		{"Read", `{"file_path": "a.pem"}`, policy.Deny},
		{"WebSearch", `{"query": "q"}`, policy.Deny},
		{"WebFetch", `{"url": "https://example.com", "prompt": "p"}`, policy.Deny},
		{"Write", `{"file_path": "../etc/tools.json", "content": "{}"}`, policy.Deny},
	} {
		c, err := call.Decode("id", tt.tool, json.RawMessage(tt.input))
		if err != nil {
			t.Fatal(err)
		}
		if got := engine.Judge(t.Context(), policy.Request{Call: c, Mode: policy.Bypass, Dir: o.Workspace}); got.Decision != tt.want {
			t.Errorf("%s %s: %s, because %s", tt.tool, tt.input, got.Decision, got.Reason)
		}
	}
}
