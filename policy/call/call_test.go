package call

import (
	"reflect"
	"strings"
	"testing"
)

func TestDecodeReadsWhatAnyOtherReaderWould(t *testing.T) {
	for _, c := range []struct {
		tool, input string
		want        Args
	}{
		{"Bash", `{"command":"a","Command":"b","UNSANDBOXED":true,"other":[1]}`, &Bash{Command: "a"}},
		{"Bash", `{"command":"a","unsandboxed":true,"command":"b","unsandboxed":null}`, &Bash{Command: "b"}},
		{"Grep", `{"pattern":"p","-a":1,"-B":2}`, &Grep{Pattern: "p", Before: 2}},
		{"Read", `{"file_path":"f","limit": 10.0 }`, &Read{Path: "f", Limit: 10}},
		{"Write", `{"file_path":"f","content":""}`, &Write{Path: "f", Content: new("")}},
		{"TodoWrite", `{"todos":[]}`, &TodoWrite{Todos: []Todo{}}},
		{"Task", `{"prompt":"p"}`, &Task{Prompt: "p", Agent: DefaultAgent}},
		{
			"MultiEdit", `{"file_path":"f","edits":[{"replace_all":true}],"edits":[{"old_string":"a","new_string":"b","NEW_STRING":"c"}]}`,
			&MultiEdit{Path: "f", Edits: []Replacement{{Old: new("a"), New: new("b")}}},
		},
	} {
		if got, err := Decode("1", c.tool, []byte(c.input)); err != nil || !reflect.DeepEqual(got.Args, c.want) {
			t.Errorf("%s: got %+v, %v; want %+v", c.input, got.Args, err, c.want)
		}
	}
}

func TestDecodeSaysWhatIsWrong(t *testing.T) {
	for _, c := range [][3]string{
		{"Bash", `["ls"]`, "must be a JSON object"},
		{"Bash", `{"command":"ls"`, "not valid JSON"},
		{"Bash", `{"Command":"ls"}`, "command is required"},
		{"Bash", `{"command":"ls","timeout":"5"}`, "timeout must be a whole number, not a JSON string"},
		{"Bash", `{"command":"ls","timeout":1.5}`, "timeout must be a whole number, not a JSON number"},
		{"Bash", `{"command":true}`, "command must be a string, not a JSON bool"},
		{"Write", `{"file_path":"f","content":5}`, "content must be a string, not a JSON number"},
		{"Edit", `{"file_path":"f","old_string":"a"}`, "new_string is required"},
		{"MultiEdit", `{"file_path":"f","edits":{}}`, "edits must be an array"},
		{"MultiEdit", `{"file_path":"f","edits":["a"]}`, "each of edits must be an object"},
		{"MultiEdit", `{"file_path":"f","edits":[null]}`, "old_string is required"},
		{"TodoWrite", `{"todos":null}`, "todos is required"},
	} {
		if got, err := Decode("1", c[0], []byte(c[1])); err == nil || !strings.Contains(err.Error(), c[2]) || got.Args != nil {
			t.Errorf("%s: got %v, want %q", c[1], err, c[2])
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"command":"ls","timeout":1e99,"file_path":"f","edits":[{"old_string":"a","new_string":[]}]}`)
	f.Add(`{"pattern":"\ud800","-A":{"a":1},"todos":[{"content":1}],"id":2.0}`)
	f.Add(`{"command":"ls","timeout":tru`)
	f.Fuzz(func(t *testing.T, input string) {
		for _, tool := range Names() {
			if c, err := Decode("1", tool, []byte(input)); (err == nil) != (c.Args != nil) {
				t.Errorf("%s: got %+v, %v", tool, c.Args, err)
			}
		}
	})
}
